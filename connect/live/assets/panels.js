"use strict";
// Fills in the panels below the graph.

function leftOutRow(row) {
  const behind = row.watermark ? `, and the watermark had reached ${dateAndTime(row.watermark)}` : "";
  const reason = row.time ? `Its time is ${dateAndTime(row.time)}${behind}.${row.lag ? ` A lag of ${row.lag} would have let it in.` : ""}` : row.reason;
  return html("li", "", ...(row.origin ? [html("strong", "", row.origin), " "] : []), reason, html("code", "", row.text));
}

function showLeftOut({leftOut = []}) {
  byId("left-out-panel").hidden = !leftOut.length;
  fill(byId("left-out"), leftOut.map(({card, late, count, rows = [], keptIn, advice, lag}) => html("div", `entry ${late ? "late" : "failed"}`,
    html("h3", "", `${card}: ${late ? plural(count, "late row") : `${plural(count, "row")} that could not be read or handled`}`),
    html("p", "", keptIn ? `Kept in ${keptIn.join(", ")}.` : `Nothing keeps them. ${advice}`,
      lag ? ` With a lag of ${lag}, none would have been late.` : "",
      !rows.length ? " They are from before this run." : count > rows.length ? ` These are the latest ${rows.length}.` : ""),
    html("ul", "", ...rows.map(leftOutRow)))));
}

function stateEntry(card) {
  const size = `${plural(card.keys, "key")} · ${bytes(card.memory)} in memory · ${card.disk ? bytes(card.disk) : "nothing"} on disk`;
  // Below one percent, which keys lead in a sample is chance.
  const hot = (card.hotKeys ?? []).filter(({share}) => share >= 0.01).map(({key, share}) => html("span", "key", html("strong", "", key || "(empty)"), ` ${percent(share)}`));
  return html("div", "entry", html("strong", "", card.name), ` ${size}`,
    ...(card.hotKeys ? [html("div", "hot", html("span", "muted", hot.length ? "Keys with the most rows:" : "No key has as much as 1% of the rows."), ...hot)] : []));
}

function showState({cards}, lookups, live) {
  const holders = cards.filter(card => card.memory || card.disk || card.hotKeys), keyed = cards.filter(card => card.hasKeys);
  fill(byId("state"), holders.length ? holders.map(stateEntry) : [html("div", "entry muted", "No operator holds any.")]);
  byId("lookup").hidden = !lookups || !live || !keyed.length;
  byId("lookup-off").hidden = lookups || !live || !keyed.length;
  fill(byId("lookup-operator"), keyed.map(card => Object.assign(html("option", "", card.name), {value: card.name})));
}

function heldValue({part, start, end, text}) {
  const when = start && end ? `from ${dateAndTime(start)} to ${dateAndTime(end)}` : end ? `due at ${dateAndTime(end)}` : "";
  return html("li", "", html("strong", "", part), ` ${when}`, html("code", "", text));
}

byId("lookup").onsubmit = async event => {
  event.preventDefault();
  const operator = byId("lookup-operator").value, key = byId("lookup-key").value;
  const {error, values, more} = await fetch(`?${new URLSearchParams({part: "key.json", operator, key})}`)
    .then(response => response.json()).catch(() => ({error: "The program did not answer."}));
  const heading = values ? `At ${timeOfDay(Date.now())} UTC, ${operator} held this for "${key}":` : `${operator} holds nothing for "${key}".`;
  byId("lookup-result").replaceChildren(error ? html("div", "entry bad", error)
    : html("div", "entry", heading, html("ul", "", ...(values ?? []).map(heldValue)), more ? `and ${whole(more)} more` : ""));
};

function showCheckpoints({store}) {
  const none = store ? `None yet in this run, which resumed from number ${store.resumedFrom}.` : "This run saves none, so it cannot carry on after a crash.";
  fill(byId("checkpoints"), [store?.checkpoints ? table(store.checkpoints, [
    ["Number", c => whole(c.id)], ["At (UTC)", c => timeOfDay(c.at)], ["Size", c => bytes(c.bytes)], ["Written", c => bytes(c.written)],
    ["Took", c => duration(c.took)], ["Input paused", c => duration(c.paused)],
  ]) : html("p", "muted", none)]);
}

function restartItem({at, card, place, attempt, reset, reason}) {
  const facts = [place, `${timeOfDay(at)} UTC`, attempt ? `attempt ${attempt}` : "with its group", reset ? "went back to the last checkpoint" : ""];
  return html("li", "", html("strong", "", card), html("span", "muted", ` ${facts.filter(Boolean).join(" · ")}`), html("code", "bad", reason));
}

function showRestarts({restarts = [], cards}) {
  const total = Math.max(sum(cards, card => card.restarts), restarts.length);
  byId("restart-panel").hidden = !restarts.length;
  byId("restart-count").textContent = total > restarts.length ? `latest ${restarts.length} of ${whole(total)}` : whole(total);
  fill(byId("restarts"), restarts.map(restartItem));
}

function showTotals({cards}) {
  const unlessZero = n => n ? whole(n) : "";
  fill(byId("totals"), [table(cards, [
    ["Operator", card => card.name], ["Rows in", card => card.source ? "" : whole(card.in)], ["Rows out", card => card.sink ? "" : whole(card.out)],
    ["Late", card => unlessZero(card.late)], ["Failed", card => unlessZero(card.failed)], ["Restarts", card => unlessZero(card.restarts)],
    ["Dropped on purpose", card => Object.entries(card.dropped).map(([reason, n]) => `${whole(n)} ${reason}`).join(", ")],
  ])]);
}
