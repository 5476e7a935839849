import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.FileUtils;

/** Times the SQL of the nexmark/nexmark suite on Weir's events, in a Flink inside this JVM. */
public final class NexmarkSql {
  private static final String USAGE = """
      usage: java [-Dseed=0] [-Dwarmup=EVENTS] NexmarkSql QUERY_FOLDER EVENTS PARALLELISM[,PARALLELISM...] QUERY...
             java [-Dseed=0] NexmarkSql --csv person|auction|bid|side EVENTS
      """;

  private static final long SEED = Long.parseUnsignedLong(System.getProperty("seed", "0"));

  private static final Map<String, String> SETTINGS = Map.of(
      "pipeline.object-reuse", "true",
      "state.backend.type", "hashmap",
      // Window aggregates buffer their input here.
      "taskmanager.memory.managed.size", "512m",
      // A long garbage collection must not fail the job.
      "heartbeat.timeout", "1h",
      "table.local-time-zone", "UTC",
      // These four are the suite's.
      "table.exec.mini-batch.enabled", "true",
      "table.exec.mini-batch.allow-latency", "2s",
      "table.exec.mini-batch.size", "50000",
      "table.optimizer.distinct-agg.split.enabled", "true");

  private record Timing(double seconds, double cpuSeconds) {}

  public static void main(String[] args) throws Exception {
    if (args.length == 3 && args[0].equals("--csv")) {
      try (PrintStream out = new PrintStream(new BufferedOutputStream(System.out))) {
        new Generator(SEED).printCsv(args[1], Long.parseLong(args[2]), out);
      }
      return;
    }
    if (args.length < 4) {
      System.err.print(USAGE);
      System.exit(2);
    }
    Path folder = Path.of(args[0]);
    long events = Long.parseLong(args[1]), warmUp = Long.getLong("warmup", events / 5);
    int[] parallelisms = Arrays.stream(args[2].split(",")).mapToInt(Integer::parseInt).toArray();
    List<String> queries = List.of(args).subList(3, args.length);
    boolean failed = false;
    try (MiniCluster cluster = cluster(Arrays.stream(parallelisms).max().getAsInt())) {
      cluster.start();
      for (String query : queries) {
        try {
          String script = flatten(Files.readString(folder.resolve("ddl_views.sql"))) + "\n" + Files.readString(folder.resolve(query + ".sql"));
          if (warmUp > 0) run(cluster, script, warmUp, parallelisms[0]);
          for (int parallelism : parallelisms) {
            Timing timing = run(cluster, script, events, parallelism);
            System.out.printf(Locale.ROOT, "{\"workload\":\"%s\",\"engine\":\"flink-sql\",\"events\":%d,\"parallelism\":%d,\"seconds\":%.3f,\"cpu_seconds\":%.2f%s}%n",
                query, events, parallelism, timing.seconds, timing.cpuSeconds, queries.size() == 1 ? peakMemoryField() : "");
          }
        } catch (Exception e) {
          failed = true;
          System.err.print(query + ": ");
          e.printStackTrace();
        }
      }
    }
    System.exit(failed ? 1 : 0);
  }

  private static MiniCluster cluster(int slots) {
    Configuration config = Configuration.fromMap(SETTINGS);
    // The blob server binds to the job manager's host.
    for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")) {
      config.setString(key, "127.0.0.1");
    }
    return new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(config).withRandomPorts().setNumSlotsPerTaskManager(slots).build());
  }

  /** Times a job from its first event to its end. */
  private static Timing run(MiniCluster cluster, String script, long events, int parallelism) throws Exception {
    Path scratch = Files.createTempDirectory("nexmark");
    try {
      Files.writeString(Files.createDirectory(scratch.resolve("data")).resolve("side_input.txt"), Generator.sideRows());
      JobGraph job = plan(fillIn(script, scratch), parallelism);
      EventTable.feed = new EventTable.Feed(SEED, events, new CompletableFuture<>());
      cluster.submitJob(job).get();
      CompletableFuture<JobResult> result = cluster.requestJobResult(job.getJobID());
      while (!result.isDone() && !isRunning(cluster, job.getJobID())) Thread.sleep(20);
      // This run should not pay for the garbage of the planner or of the run before.
      System.gc();
      long cpu = cpuNanos(), wall = System.nanoTime();
      EventTable.feed.start().complete(null);
      result.get().toJobExecutionResult(NexmarkSql.class.getClassLoader());
      return new Timing((System.nanoTime() - wall) / 1e9, (cpuNanos() - cpu) / 1e9);
    } finally {
      FileUtils.deleteDirectory(scratch.toFile());
    }
  }

  /** Points the views at flat columns. From the suite's nested rows, Flink copies a whole record to read one field. */
  private static String flatten(String views) {
    return views.replaceAll("\\b(person|auction|bid)\\.(\\w+)", "$1_$2 AS $2");
  }

  private static String fillIn(String script, Path scratch) {
    return script
        .replaceAll("--.*", "")
        // Older revisions of the suite leave this name bare, and Flink now reserves it.
        .replaceAll("(?<!`)\\bdateTime\\b", "`dateTime`")
        .replace("${NEXMARK_TABLE}", "events")
        .replace("${SINK_DDL}", "'connector' = 'blackhole'")
        .replace("${NEXMARK_DIR}", scratch.toString())
        .replace("${FLINK_HOME}", scratch.toString())
        .replace("${SUBMIT_TIME}", "run");
  }

  /** The script's last statement is the query. */
  private static JobGraph plan(String script, int parallelism) {
    StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(parallelism, Configuration.fromMap(SETTINGS));
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    tables.executeSql(EventTable.DDL);
    String[] statements = script.strip().split(";");
    for (int i = 0; i < statements.length - 1; i++) tables.executeSql(statements[i]);
    tables.createStatementSet().addInsertSql(statements[statements.length - 1]).attachAsDataStream();
    return env.getStreamGraph().getJobGraph();
  }

  private static boolean isRunning(MiniCluster cluster, JobID job) throws Exception {
    boolean any = false;
    for (AccessExecutionVertex task : cluster.getExecutionGraph(job).get().getAllExecutionVertices()) {
      if (task.getExecutionState() != ExecutionState.RUNNING && task.getExecutionState() != ExecutionState.FINISHED) return false;
      any = true;
    }
    return any;
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO).toNanos();
  }

  /** The peak is that of the whole JVM so far, and only Linux tells it. */
  private static String peakMemoryField() throws IOException {
    Path status = Path.of("/proc/self/status");
    if (!Files.exists(status)) return "";
    for (String line : Files.readAllLines(status)) {
      if (line.startsWith("VmHWM:")) return ",\"peak_memory_bytes\":" + 1024 * Long.parseLong(line.replaceAll("\\D", ""));
    }
    return "";
  }
}
