const data = JSON.parse(byId("data").textContent);
const chosen = { run: 0, strategy: 0, call: 0 };
let charts = [];

const detail = () => data.details[chosen.run];
const steps = () => detail().strategies[chosen.strategy].steps;
const folds = () => steps().flatMap((step, call) => (step.folded ? [call] : []));

function tile(title, value, remark, tone = "") {
  return html("div", { class: "tile" }, html("span", {}, title), html("strong", { class: tone }, value), html("span", {}, remark));
}

function showSummary() {
  const [own, whole] = [data.rows[0], data.whole];
  const compared = (title, after, before, format) => {
    const tone = after < before ? "good" : after > before ? "bad" : "";
    return tile(title, format(after), tone ? `${change(after, before)} from ${format(before)}` : "no change", tone);
  };
  const shown = own.facts - own.facts_lost;
  byId("subject").textContent = data.subject;
  byId("headline").textContent = data.headline;
  byId("advice").append(html("b", {}, `${data.advice[0]} `), data.advice[1]);
  byId("tiles").append(
    compared("Cost", own.cost + own.summarizer_cost, whole.cost, dollars),
    compared("Tokens sent", own.tokens, whole.tokens, compact),
    compared("Largest call", own.peak, whole.peak, compact),
    own.facts
      ? tile("Facts still in view", `${+((100 * shown) / own.facts).toFixed(1)}%`, `${number(shown)} of ${number(own.facts)} that the agent used`)
      : tile("Facts still in view", "–", own.folds ? "the replies reuse none" : "nothing was folded"),
  );
  document.querySelector("footer").append(...[...data.notes, ...data.warnings].map((text) => html("p", {}, text)));
}

function showComparison() {
  const [titles, ...rows] = data.table;
  const lines = byId("comparison").appendChild(table(titles, rows)).tBodies[0].rows;
  lines[1].className = "chosen";
  lines[data.recommended_line]?.cells[0].append(html("span", { class: "badge" }, "recommended"));
}

function showRuns() {
  const holder = byId("runs");
  holder.hidden = data.run_count < 2;
  holder.firstElementChild.textContent = data.runs.length < data.run_count ? `The ${data.runs.length} longest runs` : "Runs";
  const rows = data.runs.map(({ name, whole, folded }) => [
    name,
    number(whole.calls),
    `${compact(whole.peak)} → ${compact(folded.peak)}`,
    `${dollars(whole.cost)} → ${dollars(folded.cost + folded.summarizer_cost)}`,
    change(folded.cost + folded.summarizer_cost, whole.cost),
    `${number(folded.facts_lost)} of ${number(folded.facts)}`,
  ]);
  holder.lastElementChild.append(table(["Run", "Calls", "Peak", "Cost", "Change", "Facts lost"], rows));
}

function chooseCall(call) {
  chosen.call = byId("step").value = call;
  for (const chart of charts) chart.point(call);
  for (const [id, target] of [["previous", folds().findLast((fold) => fold < call)], ["next", folds().find((fold) => fold > call)]]) {
    byId(id).disabled = target === undefined;
    byId(id).onclick = () => chooseCall(target);
  }
  showCall(detail(), steps(), call);
}

function drawCharts() {
  charts = [tokensChart(detail(), steps(), data.budget, chooseCall), costChart(detail(), data.rows, chosen.strategy, chooseCall)];
  for (const chart of charts) chart.point(chosen.call);
}

function chooseStrategy(strategy) {
  chosen.strategy = strategy;
  [...byId("strategies").children].forEach((button, index) => button.setAttribute("aria-pressed", index === strategy));
  drawCharts();
  chooseCall(chosen.call);
}

function chooseRun(run) {
  chosen.run = run;
  byId("step").max = steps().length - 1;
  chosen.call = folds()[Math.floor(folds().length / 2)] ?? steps().length - 1;
  chooseStrategy(chosen.strategy);
}

function showDetails() {
  byId("run").append(...data.details.map(({ name }) => html("option", {}, name)));
  byId("run").hidden = data.run_count < 2;
  byId("run").onchange = (event) => chooseRun(event.target.selectedIndex);
  detail().strategies.forEach(({ row }, index) => {
    byId("strategies").appendChild(html("button", {}, data.rows[row].strategy)).onclick = () => chooseStrategy(index);
  });
  byId("step").oninput = (event) => chooseCall(event.target.valueAsNumber);
  chooseRun(0);
  new ResizeObserver(drawCharts).observe(byId("tokens"));
}

showSummary();
showComparison();
showRuns();
if (data.details.length) showDetails();
else for (const part of document.querySelectorAll("[data-detail]")) part.hidden = true;
