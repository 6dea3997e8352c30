"use strict";

const byId = (id) => document.getElementById(id);

// Children that are strings become text nodes: nothing from a transcript is ever parsed as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const colored = (color) => `--color: var(--${color})`;
const swatch = (color) => html("i", { class: "swatch", style: colored(color) });

const number = (value) => value.toLocaleString("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const dollars = (value) => `$${value.toFixed(value >= 0.1 || !value ? 2 : 4)}`;
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

function change(after, before) {
  const percent = before ? Math.round((100 * after) / before - 100) : 0;
  return percent ? `${percent < 0 ? "−" : "+"}${Math.abs(percent)}%` : "no change";
}

function table(titles, rows) {
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, line("th", titles)), html("tbody", {}, ...rows.map((row) => line("td", row))));
}
