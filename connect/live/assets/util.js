"use strict";
// Names, keys and errors are users' text. They reach the page only as text nodes.

const byId = id => document.getElementById(id);
const sum = (items, value) => (items ?? []).reduce((total, item) => total + value(item), 0);

function html(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// fill replaces only the children that differ, so that selections, tooltips and scrolling survive a refresh.
function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

// table takes columns that are each a heading and a function from an item to its text.
function table(items, columns) {
  return html("table", "", html("tr", "", ...columns.map(([name]) => html("th", "", name))),
    ...items.map(item => html("tr", "", ...columns.map(([, text]) => text(item) ? html("td", "", text(item)) : html("td", "muted", "–")))));
}

const compact = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3});
const short = n => Math.abs(n) >= 1e15 || (n && Math.abs(n) < 1e-4) ? n.toExponential(1) : compact.format(n);
const whole = n => n.toLocaleString("en");
const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const perSecond = n => `${short(n < 10 ? Math.round(n * 10) / 10 : Math.round(n))}/s`;
const percent = share => `${Math.round(100 * share)}%`;

function inUnits(amount, units) {
  const [size, name] = units.findLast(([size]) => amount >= size) ?? units[0];
  const n = amount / size;
  return `${n < 10 ? Math.round(n * 10) / 10 : Math.round(n)} ${name}`;
}

const bytes = n => inUnits(n, [[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"]]);
const duration = nanos => inUnits(nanos, [[1e3, "µs"], [1e6, "ms"], [1e9, "s"], [6e10, "min"], [3.6e12, "h"], [8.64e13, "d"], [3.15576e16, "y"]]);

const timeOfDay = time => new Date(time).toISOString().slice(-13, -5);
const dateOf = time => new Date(time).toISOString().slice(0, -14);
const dateAndTime = time => new Date(time).toISOString().replace("T", " ").replace(/(\.000)?Z/, "");
