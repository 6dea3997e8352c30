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
const duration = (seconds) =>
  seconds < 7200 ? counted(Math.round(seconds / 60), "minute") : counted(Math.round(seconds / 3600), "hour");
const settingOf = ({ strategy, budget }) => `${strategy}, ${number(budget)}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

function change(after, before) {
  const percent = before ? Math.round((100 * after) / before - 100) : 0;
  return percent ? `${percent < 0 ? "−" : "+"}${Math.abs(percent)}%` : "no change";
}

function tile(title, value, remark, tone = "") {
  return html("div", { class: "tile" }, html("span", {}, title), html("strong", { class: tone }, value), html("span", {}, remark));
}

function compared(title, after, before, format) {
  const tone = after < before ? "good" : after > before ? "bad" : "";
  return tile(title, format(after), tone ? `${change(after, before)} from ${format(before)}` : "no change", tone);
}

const showNotes = (notes) => document.querySelector("footer").append(...notes.map((text) => html("p", {}, text)));

// Each cell carries its column's title, which a narrow window shows in place of the headings.
function table(titles, rows) {
  const head = html("tr", {}, ...titles.map((title) => html("th", { scope: "col" }, title)));
  const line = (cells) => html("tr", {}, ...cells.map((cell, index) => html("td", { "data-title": titles[index] }, cell)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows.map(line)));
}

function button(attributes, label, press) {
  const node = html("button", attributes, label);
  node.onclick = press;
  return node;
}

// The whole list is one stop for Tab, and the arrow keys move within it.
function roving(holder, selector) {
  const items = () => [...holder.querySelectorAll(selector)];
  const stopAt = (stop) => items().forEach((item) => (item.tabIndex = item === stop ? 0 : -1));
  holder.addEventListener("focusin", ({ target }) => target.matches(selector) && stopAt(target));
  holder.onkeydown = (event) => {
    const all = items();
    const at = all.indexOf(event.target);
    const next = at >= 0 && all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
  stopAt(items()[0]);
  return holder;
}
