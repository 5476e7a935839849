"use strict";
// Folds the server's one long row of columns into bands that fit the screen, as text is wrapped into lines.

const columnGap = 76; // as in package layout
const bandMargin = 22, trackGap = 14;
const leastScale = 0.85; // at which the text of a card is 11 pixels high

function curve(from, to) {
  const middle = (from.X + to.X) / 2;
  return `C${middle} ${from.Y} ${middle} ${to.Y} ${to.X} ${to.Y}`;
}

// corners draws on from the first of some points, which lie along horizontal and vertical lines.
function corners(points) {
  const toward = (from, to) => {
    const step = distance => Math.sign(distance) * Math.min(7, Math.abs(distance) / 2);
    return `${from.X + step(to.X - from.X)} ${from.Y + step(to.Y - from.Y)}`;
  };
  return points.slice(1).map((at, i) => i === points.length - 2
    ? `L${at.X} ${at.Y}`
    : `L${toward(at, points[i])}Q${at.X} ${at.Y} ${toward(at, points[i + 2])}`).join("");
}

// fold returns the size of the drawing with so many columns to a band, the corners of its boxes, and the paths of its wires.
function fold({cardWidth, boxes, wires}, perBand) {
  const pitch = cardWidth + columnGap, origin = Math.min(...boxes.map(box => box.X));
  const columnOf = point => Math.floor((point.X - origin + 1) / pitch), bandOf = point => Math.floor(columnOf(point) / perBand);
  // A hop joins two neighbouring columns, or is a whole loop. One that leaves its band takes a track below that.
  const routes = (wires ?? []).map(({Points, Loop}) => Loop
    ? [{from: Points[0], to: Points.at(-1), loop: true}]
    : Points.flatMap((from, i) => i % 2 ? [] : [{from, to: Points[i + 1]}]));
  const bands = Array.from({length: Math.max(...boxes.map(bandOf)) + 1}, () => ({top: Infinity, bottom: -Infinity, tracks: 0}));
  const cover = (point, height = 0) => {
    const band = bands[bandOf(point)];
    Object.assign(band, {top: Math.min(band.top, point.Y), bottom: Math.max(band.bottom, point.Y + height)});
  };
  boxes.forEach(box => cover(box, box.Height));
  for (const hop of routes.flat()) {
    cover(hop.from);
    cover(hop.to);
    const leaves = bandOf(hop.from) !== bandOf(hop.to);
    if (hop.loop || leaves) hop.track = bands[bandOf(hop.from)].tracks++;
    if (hop.loop && leaves) hop.lastTrack = bands[bandOf(hop.to)].tracks++;
  }
  let height = 0;
  for (const band of bands) {
    band.shift = height + bandMargin - band.top;
    height = band.bottom + band.shift + trackGap * band.tracks;
  }
  const place = point => ({X: point.X - origin + bandMargin - bandOf(point) * perBand * pitch, Y: point.Y + bands[bandOf(point)].shift});
  const trackY = (point, track) => bands[bandOf(point)].bottom + bands[bandOf(point)].shift + trackGap * (track + 1);
  const draw = hop => {
    const from = place(hop.from), to = place(hop.to);
    if (hop.track === undefined) return curve(from, to);
    const reach = 11 + 4 * (hop.track % 3), y = trackY(hop.from, hop.track), points = [from, {X: from.X + reach, Y: from.Y}, {X: from.X + reach, Y: y}];
    if (hop.lastTrack === undefined) return corners([...points, {X: to.X - reach, Y: y}, {X: to.X - reach, Y: to.Y}, to]);
    const lastY = trackY(hop.to, hop.lastTrack);
    return corners([...points, {X: 2, Y: y}, {X: 2, Y: lastY}, {X: to.X - reach, Y: lastY}, {X: to.X - reach, Y: to.Y}, to]);
  };
  return {
    width: Math.min(Math.max(...boxes.map(columnOf)) + 1, perBand) * pitch - columnGap + 2 * bandMargin,
    height: height + bandMargin,
    boxes: boxes.map(place),
    wires: routes.map(hops => ({
      d: hops.map((hop, i) => `${i ? "L" : "M"}${place(hop.from).X} ${place(hop.from).Y}${draw(hop)}`).join(""),
      end: place(hops.at(-1).to),
      // A label goes where there is a gap beside it: after the sender, or at the edge of a band on its track.
      label: hops[0].track === undefined
        ? {x: place(hops[0].from).X + 5, y: place(hops[0].from).Y - 5, "text-anchor": "start"}
        : {x: place(hops[0].from).X, y: trackY(hops[0].from, hops[0].track) + 4, "text-anchor": "end"},
    })),
  };
}

// fit returns the fold that shows most of a drawing in a width and a height, with its scale. Text stays readable, so it may be higher.
function fit(drawing, width, height) {
  const most = Math.max(Math.floor((width / leastScale - 2 * bandMargin + columnGap) / (drawing.cardWidth + columnGap)), 1);
  const scaled = perBand => {
    const folded = fold(drawing, perBand);
    return {...folded, scale: Math.min(1, width / folded.width, Math.max(height / folded.height, leastScale))};
  };
  const [tight, loose] = [scaled(most), scaled(Math.max(most - 1, 1))];
  return loose.height <= tight.height ? loose : tight;
}
