"use strict";
// Polls the state, works out rates, and fills in all but the graph and the plots.

const pollMillis = 500;
const rateSpan = 6; // polls
const historyLength = 40;

let recent = []; // the latest states of this run, oldest first
let rates = [];

const tuplesOf = ports => sum(ports, port => port.Tuples);
const isSource = op => !op.Inputs;
const handled = op => tuplesOf(isSource(op) ? op.Outputs : op.Inputs);

function measure(state) {
  recent = [...recent.slice(-rateSpan), state];
  const [earlier] = recent, seconds = (state.uptime - earlier.uptime) / 1e9;
  // Counts fall when the pipeline is reset to a checkpoint.
  const rate = (now, then) => seconds > 0 && state.status === "running" ? Math.max(now - then, 0) / seconds : 0;
  rates = state.operators.map((op, i) => {
    const before = earlier.operators[i], tuples = rate(handled(op), handled(before));
    return {
      tuples,
      outputs: (op.Outputs ?? []).map((port, j) => rate(port.Tuples, before.Outputs[j].Tuples)),
      blocked: op.Finished ? 0 : Math.min(rate(op.Blocked, before.Blocked) / 1e9, 1),
      history: seconds > 0 ? [...rates[i].history.slice(-historyLength), tuples] : [],
    };
  });
}

// slowest returns the operator whose watermark is furthest behind, or has yet to come.
function slowest(operators) {
  const age = op => isSet(op.Watermark) ? op.WatermarkDelay : Infinity;
  return operators.filter(op => op.WaitingFor || isSet(op.Watermark)).reduce((worst, op) => !worst || age(op) >= age(worst) ? op : worst, undefined);
}

function tile(label, value, detail, tone = "") {
  return html("div", "tile", html("div", "label", label), cut("div", `value ${tone}`, value), cut("div", "detail", detail));
}

function watermarkTiles(operators, behind) {
  if (!behind) {
    return [operators.some(op => op.EndOfTime) ? tile("Watermark", "end of time", "all input has ended") : tile("Watermark", "none", "no event time")];
  }
  const delay = behind.WatermarkDelay;
  return [
    isSet(behind.Watermark)
      ? tile("Watermark (UTC)", timeOfDay(behind.Watermark),
        `${dateOf(behind.Watermark)} · ${duration(Math.abs(delay))} ${delay < 0 ? "ahead" : "behind"}`)
      : tile("Watermark", "not yet", "no window can close"),
    behind.WaitingFor ? tile("Held back by", behind.WaitingFor, "the input furthest behind") : tile("Held back by", "no input", "all are silent"),
  ];
}

function checkpointTile(c) {
  if (!c) return tile("Checkpoint", "none", "restarts in place only");
  return tile("Checkpoint", `${duration(c.Age)} ago`, c.Saved ? `#${c.ID} · ${bytes(c.Bytes)} · took ${duration(c.Took)}` : `resumed from #${c.ID}`);
}

function showTiles({operators, checkpoints}, behind) {
  const total = value => sum(operators, value);
  const failed = total(op => op.Failed);
  fill(byId("tiles"), [
    tile("Input", perSecond(sum(rates.filter((_, i) => isSource(operators[i])), rate => rate.tuples)),
      `${plural(sum(operators.filter(isSource), handled), "tuple")} so far`),
    ...watermarkTiles(operators, behind),
    tile("Late", whole(total(op => op.Late)), `${whole(failed)} failed · ${whole(total(dropped))} dropped`),
    checkpointTile(checkpoints),
  ]);
}

const dropped = op => sum(Object.values(op.Dropped ?? {}), count => count);

function showAlerts({error, operators, checkpoints}) {
  fill(byId("alerts"), [
    ...(error ? [html("div", "bad", html("strong", "", "The run failed: "), error)] : []),
    ...operators.filter(op => op.Outage).map(op => html("div", "bad", html("strong", "", `Outage at ${op.Name}: `), op.Outage)),
    ...(checkpoints?.Outage ? [html("div", "bad", html("strong", "", "Outage at the checkpoint store: "), checkpoints.Outage)] : []),
    ...(checkpoints?.Damaged ?? []).map(damage => html("div", "warn", html("strong", "", "Passed over a checkpoint: "), damage)),
  ]);
}

function restartItem(restart) {
  const facts = [
    restart.Attempt ? `attempt ${restart.Attempt}` : "with its group",
    restart.Reset ? "reset to the last checkpoint" : isSet(restart.Watermark) ? `kept watermark ${timeOfDay(restart.Watermark)}` : "restarted in place",
  ];
  return html("li", "",
    html("div", "where", html("span", "cut", html("strong", "", restart.Operator), " ", restart.Place), html("time", "muted", timeOfDay(restart.At))),
    html("div", "error", restart.Err), html("div", "muted", facts.join(" · ")));
}

function showRestarts({restarts = [], operators}) {
  const total = Math.max(sum(operators, op => op.Restarts), restarts.length);
  byId("restart-count").textContent = total > restarts.length ? `latest ${restarts.length} of ${whole(total)}` : whole(total);
  fill(byId("restarts"), restarts.length ? restarts.map(restartItem) : [html("li", "muted", "Nothing has had to restart.")]);
}

const unlessZero = (n, format = whole) => n ? format(n) : "";
const columns = [
  ["Operator", op => op.Name],
  ["In", op => op.Inputs ? whole(tuplesOf(op.Inputs)) : ""],
  ["Out", op => op.Outputs ? whole(tuplesOf(op.Outputs)) : ""],
  ["Late", op => unlessZero(op.Late)],
  ["Failed", op => unlessZero(op.Failed)],
  ["Dropped", op => unlessZero(dropped(op)), op => Object.entries(op.Dropped).map(([reason, n]) => `${reason}: ${whole(n)}`).join("\n")],
  ["Restarts", op => unlessZero(op.Restarts)],
  ["Blocked", op => unlessZero(op.Blocked, duration)],
  ["Partitions", op => unlessZero(op.Partitions)],
  ["State", op => unlessZero(op.StateBytes, bytes), op => `${plural(op.Keys, "key")}, ${plural(op.Panes, "pane")}`],
  ["Watermark", op => isSet(op.Watermark) ? `${dateOf(op.Watermark)} ${timeOfDay(op.Watermark)}` : op.EndOfTime ? "end of time" : ""],
  ["Held back by", op => op.WaitingFor],
];

function showTable(operators) {
  fill(byId("operators"), [
    html("tr", "", ...columns.map(([name]) => html("th", "", name))),
    ...operators.map(op => html("tr", "", ...columns.map(([, text, title = text]) => cut("td", text(op) ? "" : "muted", text(op) || "–", title(op))))),
  ]);
}

function begin({pipeline, drawing, plots = [], notes = []}) {
  recent = [];
  document.title = `${pipeline} · Weir`;
  byId("pipeline").textContent = pipeline;
  byId("main").hidden = false;
  byId("note-panel").hidden = !notes.length;
  fill(byId("notes"), notes.map(note => html("li", "", html("strong", "", note.Operator), html("span", "muted", ` ${note.Kind}: `), note.Text)));
  buildGraph(drawing);
  buildPlots(plots);
}

function show(state) {
  if (state.run !== recent[0]?.run) begin(state);
  measure(state);
  const behind = slowest(state.operators);
  byId("uptime").textContent = `started ${duration(state.uptime)} ago`;
  showAlerts(state);
  showTiles(state, behind);
  updateGraph(state, rates, behind?.WaitingFor ?? "");
  updatePlots(state.plots ?? []);
  showRestarts(state);
  showTable(state.operators);
}

async function poll() {
  const state = await fetch("?part=state.json", {signal: AbortSignal.timeout(10 * second)})
    .then(response => response.json()).catch(() => ({status: "disconnected"}));
  setTimeout(poll, pollMillis);
  Object.assign(byId("status"), {className: state.status, textContent: state.status});
  if (state.run) show(state);
  else for (const wire of document.querySelectorAll(".flowing")) wire.classList.remove("flowing");
}

poll();
