"use strict";
// Draws the operators and the wires between them.

const zoomStep = 1.25;
let zoom = 1, folded, selected; // zoom is relative to the fit, and selected is a card's index

function buildGraph({drawing}) {
  byId("loop-key").hidden = !drawing.wires?.some(wire => wire.Loop);
  if (!drawing.boxes) return;
  folded = fit(drawing, byId("viewport").offsetWidth, 0.85 * innerHeight);
  const wires = folded.wires.map(({d, end, label}, i) => svg("g", {class: drawing.wires[i].Loop ? "wire loop" : "wire"},
    svg("path", {class: "track", d}), svg("path", {class: "flow", d}),
    svg("path", {class: "arrow", d: `M${end.X} ${end.Y}l-8 -4.5v9z`}), svg("text", label, drawing.wires[i].Label)));
  const cards = folded.boxes.map(({X, Y}, i) => {
    const card = html("button", "card");
    Object.assign(card.style, {left: `${X}px`, top: `${Y}px`, width: `${drawing.cardWidth}px`, height: `${drawing.boxes[i].Height}px`});
    card.onclick = () => {
      selected = selected === i ? undefined : i;
      show();
      byId("detail").scrollIntoView({block: "nearest"});
    };
    return card;
  });
  byId("graph").replaceChildren(svg("svg", {width: folded.width, height: folded.height}, ...wires), ...cards);
  setZoom(zoom);
}

function setZoom(to) {
  if (!folded) return;
  zoom = Math.min(Math.max(to, 0.2), 4);
  const scale = folded.scale * zoom;
  Object.assign(byId("graph").style, {width: `${folded.width}px`, height: `${folded.height}px`, transform: `scale(${scale})`});
  Object.assign(byId("canvas").style, {width: `${Math.floor(folded.width * scale)}px`, height: `${Math.ceil(folded.height * scale)}px`});
  byId("viewport").classList.toggle("zoomed", zoom > 1.001);
}

byId("zoom-in").onclick = () => setZoom(zoom * zoomStep);
byId("zoom-out").onclick = () => setZoom(zoom / zoomStep);
byId("zoom-fit").onclick = () => setZoom(1);

// A rate is below zero while an operator, or one that it waits for, is in the middle of a long batch.
function cardFigure(card, live) {
  if (!live || card.finished && !card.paced) return `${short(card.source ? card.read : card.in)} in all`;
  if (card.rate >= 0) return perSecond(card.rate);
  return card.paced ? "waiting" : "in a long batch";
}

function updateGraph({cards, wires = [], cause}, live) {
  const [lines, ...boxes] = byId("graph").children;
  wires.forEach((wire, i) => {
    lines.children[i].classList.toggle("flowing", live && wire.flowing);
    lines.children[i].classList.toggle("full", live && wire.full);
  });
  cards.forEach((card, i) => {
    const culprit = live && cause?.card === card.name;
    boxes[i].classList.toggle("culprit", culprit);
    boxes[i].classList.toggle("severe", culprit && cause.severe);
    boxes[i].ariaPressed = selected === i;
    fill(boxes[i], [html("span", "name", card.name), html("span", "kind", card.kind), html("span", "rate", cardFigure(card, live)),
      ...(culprit ? [html("span", "flag", cause.kind)] : [])]);
  });
  showDetail(cards[selected]);
}

const markerWords = {
  Generating: "makes its own", Preserving: "passes them on", Free: "sends none",
  Expecting: "needs them", WindowBound: "as its window needs", Oblivious: "does not need them",
};

function showDetail(card) {
  byId("detail").hidden = !card;
  if (!card) return;
  fill(byId("detail"), [html("h3", "", card.name, html("span", "muted", ` ${card.kind}`)), html("div", "scroll", table(card.ports ?? [], [
    ["Port", port => port.name], ["Way", port => port.input ? "input" : "output"], ["Rows", port => whole(port.rows)],
    ["Batches queued", port => port.input ? `${port.queued} of ${port.credits}` : ""], ["Type", port => port.type],
    ["Marks at the end of a window", port => markerWords[port.mode] ?? port.mode],
  ]))]);
}
