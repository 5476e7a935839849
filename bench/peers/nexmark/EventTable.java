import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.Projection;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.abilities.SupportsSourceWatermark;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.types.DataType;

/** The connector that feeds the generator's events to Flink SQL. It cannot be checkpointed. */
public final class EventTable implements DynamicTableSourceFactory {
  static final String DDL = "CREATE TABLE events (" + Generator.COLUMNS
      + ", WATERMARK FOR `dateTime` AS SOURCE_WATERMARK()) WITH ('connector' = 'weir-nexmark')";

  /** What the next job reads. Its sources wait for start, so that deploying the job is not timed. */
  record Feed(long seed, long events, CompletableFuture<Void> start) {}

  /** A static will do, as the tasks run in this JVM. */
  static volatile Feed feed;

  @Override public String factoryIdentifier() { return "weir-nexmark"; }
  @Override public Set<ConfigOption<?>> requiredOptions() { return Set.of(); }
  @Override public Set<ConfigOption<?>> optionalOptions() { return Set.of(); }
  @Override public DynamicTableSource createDynamicTableSource(Context context) { return new Scan(IntStream.range(0, Generator.COLUMN_COUNT).toArray()); }

  /** Takes projections, so that Flink handles only the columns that a query reads. */
  private static final class Scan implements ScanTableSource, SupportsProjectionPushDown, SupportsSourceWatermark {
    private int[] columns;

    Scan(int[] columns) { this.columns = columns; }

    @Override public boolean supportsNestedProjection() { return false; }
    @Override public void applyProjection(int[][] paths, DataType type) { columns = Projection.of(paths).toTopLevelIndexes(); }
    @Override public void applySourceWatermark() {}
    @Override public ChangelogMode getChangelogMode() { return ChangelogMode.insertOnly(); }
    @Override public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) { return SourceProvider.of(new Events(columns)); }
    @Override public DynamicTableSource copy() { return new Scan(columns); }
    @Override public String asSummaryString() { return "Nexmark events"; }
  }

  private record Events(int[] columns) implements Source<RowData, SourceSplit, Void> {
    @Override public Boundedness getBoundedness() { return Boundedness.BOUNDED; }
    @Override public SourceReader<RowData, SourceSplit> createReader(SourceReaderContext context) { return new Reader(columns, context); }
    @Override public SplitEnumerator<SourceSplit, Void> createEnumerator(SplitEnumeratorContext<SourceSplit> context) { return new NoSplits(); }
    @Override public SplitEnumerator<SourceSplit, Void> restoreEnumerator(SplitEnumeratorContext<SourceSplit> context, Void state) { return new NoSplits(); }
    @Override public SimpleVersionedSerializer<SourceSplit> getSplitSerializer() { return new NoState<>(); }
    @Override public SimpleVersionedSerializer<Void> getEnumeratorCheckpointSerializer() { return new NoState<>(); }
  }

  /** Subtasks take blocks in turn, so that their event times advance together. */
  private static final class Reader implements SourceReader<RowData, SourceSplit> {
    /** A watermark follows each block, which is 100 ms of event time. */
    private static final int BLOCK = 1000;

    private final Feed feed = EventTable.feed;
    private final Generator generator = new Generator(feed.seed);
    private final RowData event;
    private final long stride;
    private long next;

    Reader(int[] columns, SourceReaderContext context) {
      event = generator.view(columns);
      stride = (long) BLOCK * context.currentParallelism();
      next = (long) BLOCK * context.getIndexOfSubtask();
    }

    @Override
    public InputStatus pollNext(ReaderOutput<RowData> out) {
      if (!feed.start.isDone()) return InputStatus.NOTHING_AVAILABLE;
      for (long i = next, end = Math.min(next + BLOCK, feed.events); i < end; i++) {
        generator.generate(i);
        out.collect(event);
      }
      next += stride;
      if (next >= feed.events) return InputStatus.END_OF_INPUT;
      // To Flink, an event at the watermark is already late.
      out.emitWatermark(new Watermark(Generator.earliest(next) - 1));
      return InputStatus.MORE_AVAILABLE;
    }

    @Override public CompletableFuture<Void> isAvailable() { return feed.start; }
    @Override public List<SourceSplit> snapshotState(long checkpoint) { return List.of(); }
    @Override public void start() {}
    @Override public void addSplits(List<SourceSplit> splits) {}
    @Override public void notifyNoMoreSplits() {}
    @Override public void close() {}
  }

  /** A reader knows its share from its index, so there is nothing to hand out. */
  private static final class NoSplits implements SplitEnumerator<SourceSplit, Void> {
    @Override public void start() {}
    @Override public void handleSplitRequest(int subtask, String host) {}
    @Override public void addSplitsBack(List<SourceSplit> splits, int subtask) {}
    @Override public void addReader(int subtask) {}
    @Override public Void snapshotState(long checkpoint) { return null; }
    @Override public void close() {}
  }

  private static final class NoState<T> implements SimpleVersionedSerializer<T> {
    @Override public int getVersion() { return 0; }
    @Override public byte[] serialize(T value) { return new byte[0]; }
    @Override public T deserialize(int version, byte[] bytes) { return null; }
  }
}
