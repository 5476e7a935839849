"use strict";
// Polls the state, and shows how the run stands.

const viewer = Math.random().toString(36).slice(2);
const tones = {running: "good", finished: "calm", suspended: "calm", interrupted: "warn", failed: "bad", "contact lost": "bad"};
const endings = {finished: "The run finished", suspended: "The run was suspended", interrupted: "The run was interrupted", failed: "The run failed"};

let state = {status: "connecting"}; // the last answer
let heardAt, lost = false;
let shownRun; // when the run began that the graph and the plots were built for

const rowsRead = cards => sum(cards.filter(card => card.source), card => card.read);

function tile(label, value, detail) {
  return html("div", "tile", html("div", "label", label), html("div", "value", value), html("div", "detail", detail));
}

function inputTile({cards}, live) {
  const sources = cards.filter(card => card.source), rate = sum(sources, card => Math.max(card.rate, 0)), read = plural(rowsRead(cards), "row");
  if (!live) return tile("Input", whole(rowsRead(cards)), "rows read");
  return tile("Input", !rate && sources.some(card => card.rate < 0) ? "waiting" : perSecond(rate),
    sources.some(card => card.paced) ? `${read} read, some still queued` : `${read} read`);
}

function watermarkTile({watermark, cause}, live) {
  if (!watermark) return [];
  if (["no lag", "waits for the end"].includes(cause?.kind)) return [tile("Watermark", "none", "No window closes until the input ends.")];
  const {at, delay, waitingFor} = watermark, holder = waitingFor && live ? ` Waits for ${waitingFor}.` : "";
  if (!at) return [tile("Watermark", "not yet", `No window can close.${holder}`)];
  const gap = live ? `, ${duration(Math.abs(delay))} ${delay < 0 ? "ahead of" : "behind"} the clock` : "";
  return [tile("Watermark (UTC)", timeOfDay(at), `${dateOf(at)}${gap}. Windows up to here have closed.${holder}`)];
}

function showTiles(run, live) {
  const {cards, store} = run, late = sum(cards, card => card.late), failed = sum(cards, card => card.failed);
  const disk = sum(cards, card => card.disk);
  fill(byId("tiles"), [
    inputTile(run, live),
    ...watermarkTile(run, live),
    tile("Rows left out", whole(late + failed), `${whole(late)} late · ${whole(failed)} failed`),
    tile("State in memory", bytes(sum(cards, card => card.memory)), `${disk ? bytes(disk) : "nothing"} on disk`),
    ...(store && live ? [tile("Last checkpoint", `${duration(store.age)} ago`, "a crash goes back to this")] : []),
  ]);
}

function banner(kind, tone, headline, ...lines) {
  return html("div", `${kind} ${tone}`, html("strong", "", headline), ...lines.filter(Boolean).map(line => html("p", "", line)));
}

function finalTotals({cards, uptime}) {
  const sinks = cards.filter(card => card.sink && card.in).map(card => `${card.name} took ${whole(card.in)}`);
  return `After ${duration(uptime)}: ${[`${plural(rowsRead(cards), "row")} read`, ...sinks].join(", ")}.`;
}

function showAlerts(status, live) {
  const {run, message} = state, banners = [];
  if (endings[status]) {
    banners.push(banner("ending", tones[status], endings[status], message, run && finalTotals(run)));
  } else if (lost) {
    banners.push(banner("ending", "bad", heardAt ? `Contact was lost at ${timeOfDay(heardAt)} UTC` : "The program does not answer",
      "The program did not say how the run ended. It may have been killed, or the network may be down. The figures below are from that time."));
  } else if (status === "starting") {
    banners.push(banner("start", "calm", "The run has not started yet", "It may be loading a checkpoint, connecting to a server, or waiting for the first line of its input."));
  } else if (live && run.cause) {
    banners.push(banner("cause", run.cause.severe ? "bad" : "warn", run.cause.headline, run.cause.detail));
  }
  fill(byId("alerts"), [...banners, ...(run?.store?.damaged ?? []).map(damage => banner("damage", "warn", "A damaged checkpoint was passed over", damage))]);
}

function begin(run, plots) {
  shownRun = run.began;
  selected = undefined;
  byId("pipeline").textContent = run.pipeline;
  byId("lookup-result").replaceChildren();
  byId("note-panel").hidden = !run.notes;
  fill(byId("notes"), (run.notes ?? []).map(note => html("li", "", html("strong", "", note.Operator), ": ", note.Text)));
  buildGraph(run);
  buildPlots(plots);
}

function show() {
  const {run, plots = []} = state, status = lost && !endings[state.status] ? "contact lost" : state.status, live = status === "running";
  byId("status").className = tones[status] ?? "";
  if (byId("status").textContent !== status) byId("status").textContent = status; // a screen reader announces each change
  byId("main").hidden = !run;
  showAlerts(status, live);
  if (!run) return;
  if (run.began !== shownRun) begin(run, plots);
  document.title = `${run.pipeline} · ${status} · Weir`;
  byId("uptime").textContent = `${live ? "running" : "ran"} for ${lost && !endings[status] ? "at least " : ""}${duration(run.uptime)}`;
  showTiles(run, live);
  updateGraph(run, live);
  updatePlots(plots, live);
  showLeftOut(run);
  showState(run, state.lookups, live);
  showCheckpoints(run);
  showRestarts(run);
  showTotals(run);
}

// The server holds a request until it has news, so one is waiting when the run ends.
async function poll() {
  const answer = await fetch(`?part=state.json&viewer=${viewer}`, {signal: AbortSignal.timeout(10 * second)})
    .then(response => response.json()).catch(() => undefined);
  lost = !answer?.status;
  if (!lost) [state, heardAt] = [answer, Date.now()];
  // After the end it asks on, as another run may come to this address.
  if (lost || endings[state.status]) setTimeout(poll, 2 * second);
  else poll();
  show();
}

// A phone's height changes as it scrolls, which must not move the graph.
let fittedWidth = innerWidth;
addEventListener("resize", () => {
  if (!state.run || innerWidth === fittedWidth) return;
  fittedWidth = innerWidth;
  buildGraph(state.run);
  show();
});

poll();
