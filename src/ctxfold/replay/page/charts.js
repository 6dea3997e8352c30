// From the bottom of the stack up.
const KINDS = {
  system: "System and tools",
  user: "User",
  folded: "Log and excerpts",
  assistant: "Assistant",
  tool: "Tool results",
};
const LINE_COLORS = ["folded", "tool", "assistant", "user", "system"];
const MARGIN = { top: 34, right: 8, bottom: 22, left: 46 };
const HEADROOM = 6; // the history may rise to so many times the largest view before it leaves the chart

function ticks(top, most) {
  const unit = 10 ** Math.floor(Math.log10(top / most));
  const step = unit * [1, 2, 5, 10].find((factor) => top / (unit * factor) <= most);
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, index) => index * step);
}

// Axes over the calls of a run. Each call is a column, and pressing one chooses it.
class Chart {
  constructor(holder, title, calls, top, format, choose) {
    const { clientWidth: width, clientHeight: height } = holder;
    Object.assign(this, { calls, width });
    this.x = (call) => +(MARGIN.left + (call * (width - MARGIN.left - MARGIN.right)) / calls).toFixed(1);
    this.y = (value) => +(height - MARGIN.bottom - Math.min(value / top, 1) * (height - MARGIN.top - MARGIN.bottom)).toFixed(1);
    this.root = svg("svg", { width, height, role: "img", "aria-label": title });
    for (const value of ticks(top, 5)) {
      this.rule(value, "grid");
      this.text(MARGIN.left - 6, this.y(value) + 4, format(value), { "text-anchor": "end" });
    }
    for (const call of ticks(calls, Math.max(width / 80, 2)).filter((call) => call && Number.isInteger(call))) {
      this.text(Math.min(this.x(call - 0.5), width - 16), height - 5, number(call), { "text-anchor": "middle" });
    }
    this.text(MARGIN.left - 6, height - 5, "call", { "text-anchor": "end" });
    this.cursor = svg("line", { class: "cursor", y1: 14, y2: this.y(0) });
    this.flag = svg("text", { class: "flag", y: 11 });
    this.root.onpointerdown = this.root.onpointermove = (event) => {
      const share = (event.clientX - this.root.getBoundingClientRect().left - this.x(0)) / (this.x(calls) - this.x(0));
      if (event.buttons) choose(Math.max(0, Math.min(calls - 1, Math.floor(share * calls))));
    };
    holder.replaceChildren(this.root);
  }

  text(x, y, words, attributes = {}) {
    this.root.append(svg("text", { x, y, ...attributes }, words));
  }

  rule(value, name) {
    this.root.append(svg("path", { class: name, d: `M${this.x(0)},${this.y(value)}H${this.x(this.calls)}` }));
  }

  area(values, color, extra = "") {
    const outline = values.map((value, call) => `V${this.y(value)}H${this.x(call + 1)}`).join("");
    const d = `M${this.x(0)},${this.y(0)}${outline}V${this.y(0)}Z`;
    this.root.append(svg("path", { class: `area ${extra}`, style: colored(color), d }));
  }

  // A value of null is left out.
  line(values, color, extra = "") {
    const points = values.flatMap((value, call) => (value === null ? [] : `${this.x(call + 0.5)},${this.y(value)}`));
    this.root.append(svg("polyline", { class: `line ${extra}`, style: colored(color), points: points.join(" ") }));
  }

  // In a long run a column is narrower than a pixel, so the mark takes the press itself.
  markBlind(call, choose) {
    const mark = svg("circle", { class: "blind", cx: this.x(call + 0.5), cy: MARGIN.top - 11, r: 4.5 });
    mark.append(svg("title", {}, `Call ${number(call + 1)} is blind`));
    mark.onpointerdown = mark.onpointermove = (event) => {
      event.stopPropagation();
      if (event.buttons) choose(call);
    };
    this.root.append(mark);
  }

  point(call, words) {
    const x = this.x(call + 0.5);
    this.root.append(filled(this.cursor, { x1: x, x2: x }, []), this.flag);
    this.flag.textContent = `Call ${number(call + 1)}: ${words}`;
    const length = this.flag.getComputedTextLength();
    this.flag.setAttribute("x", Math.max(0, Math.min(x - length / 2, this.width - length)));
  }
}

// For each kind, its tokens in each call.
function tokensByKind(detail, steps) {
  const series = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, []]));
  const totals = { ...Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, 0])), system: detail.overhead };
  const view = [];
  for (const step of steps) {
    for (const { kind, tokens } of view.splice(step.kept)) totals[kind] -= tokens;
    for (const id of step.added) {
      view.push(detail.messages[id]);
      totals[view.at(-1).kind] += view.at(-1).tokens;
    }
    for (const kind in series) series[kind].push(totals[kind]);
  }
  return series;
}

function showLegend(holder, entries) {
  holder.replaceChildren(...entries.map(([color, label]) => html("span", {}, swatch(color), label)));
}

function tokensChart(detail, { steps, budget }, choose) {
  const whole = detail.whole.map((call) => (call.refused ? null : call.tokens));
  const [peak, ownPeak] = [largest(whole), largest(steps.map((step) => step.tokens))];
  const top = 1.08 * Math.max(Math.min(peak, HEADROOM * ownPeak), ownPeak) || 10;
  const chart = new Chart(byId("tokens"), "Tokens in each call, by kind", steps.length, top, compact, choose);
  chart.area(whole, "whole", "faint");
  chart.line(whole.map((tokens) => (tokens <= top ? tokens : null)), "whole");

  const series = tokensByKind(detail, steps);
  let stack = steps.map((step) => step.tokens);
  for (const kind of Object.keys(KINDS).reverse()) {
    chart.area(stack, kind);
    stack = stack.map((tokens, call) => tokens - series[kind][call]);
  }
  if (budget && budget <= top) chart.rule(budget, "budget");
  const ending = `without ctxfold: ${whole.includes(null) ? "refused after" : "up to"} ${compact(peak)}`;
  if (peak > ownPeak) chart.text(chart.x(steps.length), chart.y(peak) - 5, ending, { class: "label", "text-anchor": "end" });
  steps.forEach((step, call) => {
    const d = `M${chart.x(call + 0.5)},${chart.y(Math.max(step.tokens, steps[call - 1]?.tokens ?? 0)) - 3}l-4,-7h8z`;
    if (step.folded) chart.root.append(svg("path", { class: "fold", d }));
    if (step.blind) chart.markBlind(call, choose);
  });
  const present = Object.entries(KINDS).filter(([kind]) => largest(series[kind]) > 0.001 * ownPeak);
  showLegend(byId("kinds"), [...present, ["whole", "Without ctxfold"]]);
  if (budget && budget <= top) byId("kinds").append(html("span", {}, html("i", { class: "dashes" }), "Budget"));
  byId("kinds").append(html("span", {}, "▼ Fold"), html("span", {}, html("span", { class: "bad" }, "● "), "Blind step"));
  return (call) => chart.point(call, `${number(steps[call].tokens)} tokens${steps[call].blind ? ", blind" : ""}`);
}

// The chosen row, beside the other strategies at its budget.
function costChart(detail, rows, chosen, choose) {
  const running = (costs, total = 0) => costs.map((cost, call) => (detail.whole[call].refused ? null : (total += cost)));
  const rivals = [...rows.keys()].filter((row) => row !== chosen && rows[row].budget === rows[chosen].budget);
  const own = [chosen, ...rivals].map((row, index) => ({
    name: rows[row].strategy,
    color: LINE_COLORS[index % LINE_COLORS.length],
    values: running(detail.rows[row].steps.map((step) => step.cost)),
  }));
  const lines = [{ name: BASELINE, color: "whole", values: running(detail.whole.map((call) => call.cost)) }, ...own];
  if (detail.whole.every((call) => call.refused || call.recorded !== null)) {
    lines.unshift({ name: "as recorded", color: "ink", extra: "dotted", values: running(detail.whole.map((call) => call.recorded)) });
  }
  const top = 1.08 * largest(lines.map((line) => largest(line.values))) || 1;
  const format = (value) => `$${+value.toPrecision(3)}`;
  const chart = new Chart(byId("cost"), "Cumulative cost by strategy", detail.whole.length, top, format, choose);
  for (const line of [...lines.toReversed(), own[0]]) chart.line(line.values, line.color, line.extra);
  showLegend(byId("lines"), lines.map((line) => [line.color, `${line.name} ${dollars(largest(line.values))}`]));
  return (call) => chart.point(call, own[0].values[call] === null ? "not compared" : `${dollars(own[0].values[call])} so far`);
}
