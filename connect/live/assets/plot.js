"use strict";
// Draws the plots. Pointing at one shows its values for that time.

const second = 1000, minute = 60 * second, hour = 60 * minute, day = 24 * hour;
const timeSteps = [[1, [1, 10, 100, 500]], [second, [1, 2, 5, 10, 15, 30]], [minute, [1, 2, 5, 10, 15, 30]], [hour, [1, 2, 3, 6, 12]], [day, [1, 2, 7, 14]]]
  .flatMap(([unit, counts]) => counts.map(count => unit * count));
const frame = {left: 52, right: 20, top: 10, bottom: 30, height: 210};

function roundStep(atLeast) {
  const power = 10 ** Math.floor(Math.log10(atLeast));
  return [1, 2, 2.5, 5, 10].map(n => n * power).find(step => step >= atLeast) ?? atLeast;
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({length: Math.min(Math.floor(to / step + 1e-9) - first + 1, 40)}, (_, i) => (first + i) * step);
}

function timeLabel(time, step) {
  if (step >= day || (step >= hour && time % day === 0)) return dateOf(time);
  if (step < second) return new Date(time).toISOString().slice(-13, -1);
  return timeOfDay(time).slice(0, step >= minute ? 5 : 8);
}

function buildPlots(plots) {
  byId("plots").hidden = !plots.length;
  byId("plots").replaceChildren(...plots.map(() => {
    const chart = svg("svg", {class: "chart", role: "img"});
    const panel = html("section", "", html("div", "heading", html("h2", ""), html("div", "legend")), chart);
    const pointAt = x => { panel.pointerX = x; drawPlot(panel); };
    chart.onpointermove = event => pointAt(event.clientX - chart.getBoundingClientRect().left);
    chart.onpointerleave = () => pointAt(undefined);
    return panel;
  }));
}

function updatePlots(plots, live) {
  plots.forEach((plot, i) => drawPlot(Object.assign(byId("plots").children[i], {plot, live})));
}

function drawPlot(panel) {
  const {plot, pointerX} = panel, chart = panel.querySelector(".chart"), width = chart.clientWidth;
  panel.querySelector("h2").textContent = chart.ariaLabel = plot.title;
  const series = plot.series.toSorted((a, b) => a.name.localeCompare(b.name, "en", {numeric: true}));
  const samples = series.flatMap(line => line.samples);
  chart.classList.toggle("empty", !samples.length);
  if (!samples.length) {
    const words = plot.notNumbers ? `${plural(plot.notNumbers, "result")}, but no number to draw` : panel.live ? "No results yet" : "No results";
    fill(chart, [svg("text", {x: width / 2, y: 20, "text-anchor": "middle"}, words)]);
    return;
  }
  const times = samples.map(s => s.t), values = samples.map(s => s.v);
  const last = Math.max(...times), first = Math.min(...times), [start, end] = first < last ? [first, last] : [first - minute, last + minute];
  const least = Math.min(0, ...values), most = Math.max(0, ...values);
  const valueStep = roundStep(most / 4 - least / 4 || 0.25);
  const low = Math.floor(least / valueStep) * valueStep, high = Math.max(Math.ceil(most / valueStep) * valueStep, low + valueStep);
  const floor = frame.height - frame.bottom, right = width - frame.right;
  const x = t => frame.left + (right - frame.left) * (t - start) / (end - start);
  const y = v => floor - (floor - frame.top) * (v - low) / (high - low);
  const wantedStep = (end - start) / Math.max(width / 110, 1);
  const timeStep = timeSteps.find(step => step >= wantedStep) ?? Math.ceil(roundStep(wantedStep / day)) * day;
  const pointed = pointerX === undefined ? undefined : times.reduce((a, b) => Math.abs(x(a) - pointerX) <= Math.abs(x(b) - pointerX) ? a : b);

  const shapes = [
    ...multiples(valueStep, low, high).flatMap(v => [
      svg("path", {class: "grid", d: `M${frame.left} ${Math.round(y(v)) + 0.5}H${right}`}),
      svg("text", {x: frame.left - 10, y: y(v) + 4, "text-anchor": "end"}, short(v))]),
    ...multiples(timeStep, start, end).filter(t => x(t) < width - 34).map(t => svg("text", {x: x(t), y: floor + 19, "text-anchor": "middle"}, timeLabel(t, timeStep))),
  ];
  const legend = [];
  if (pointed !== undefined) {
    shapes.push(svg("path", {class: "cursor", d: `M${x(pointed)} ${frame.top}V${floor}`}));
    legend.push(html("span", "", `${dateOf(pointed)} ${timeOfDay(pointed)}`));
  }
  series.forEach(line => {
    const d = line.samples.map((s, j) => `${j ? "L" : "M"}${x(s.t).toFixed(1)} ${y(s.v).toFixed(1)}`).join("");
    const marked = pointed === undefined ? line.samples.at(-1) : line.samples.find(s => s.t === pointed);
    const group = svg("g", {}, svg("path", {class: "line", d}));
    if (series.length === 1) group.prepend(svg("path", {class: "area", d: `${d}V${y(0)}H${x(line.samples[0].t)}Z`}));
    if (marked) group.append(svg("circle", {cx: x(marked.t), cy: y(marked.v), r: 4.5}));
    const key = html("span", "", html("i", "swatch"), html("span", "", line.name), html("strong", "", marked ? short(marked.v) : "–"));
    for (const node of [group, key]) node.style.setProperty("--series", `var(--s${line.colour})`);
    shapes.push(group);
    legend.push(key);
  });
  if (plot.leftOut) legend.push(html("span", "", `${plural(plot.leftOut, "result")} of smaller or earlier series not shown`));
  fill(chart, shapes);
  fill(panel.querySelector(".legend"), legend);
}
