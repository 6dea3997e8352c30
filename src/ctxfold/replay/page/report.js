const data = JSON.parse(byId("data").textContent);
const chosen = { run: 0, row: data.advised, call: 0 };
let pointers = []; // each moves a chart's cursor

const detail = () => data.runs[chosen.run].detail;
const steps = () => detail().rows[chosen.row].steps;
const callsThatAre = (trait) => steps().flatMap((step, call) => (step[trait] ? [call] : []));

// A disabled button would drop the keyboard's focus, so one with nowhere to go only says so.
function aim(id, target) {
  byId(id).setAttribute("aria-disabled", target === undefined);
  byId(id).onclick = () => target === undefined || chooseCall(target);
}

function chooseCall(call) {
  chosen.call = byId("step").value = call;
  for (const point of pointers) point(call);
  for (const [suffix, trait] of [["", "folded"], ["-blind", "blind"]]) {
    aim(`previous${suffix}`, callsThatAre(trait).findLast((other) => other < call));
    aim(`next${suffix}`, callsThatAre(trait).find((other) => other > call));
  }
  showCall(detail(), steps(), call);
}

function drawCharts() {
  pointers = [tokensChart(detail(), detail().rows[chosen.row], chooseCall), costChart(detail(), data.rows, chosen.row, chooseCall)];
  for (const point of pointers) point(chosen.call);
}

function choose(run, row, keepsCall = false) {
  Object.assign(chosen, { run, row });
  history.replaceState({ run, row }, "");
  [byId("run").selectedIndex, byId("row").selectedIndex] = [run, row];
  byId("step").max = steps().length - 1;
  byId("unquoted").hidden = detail().is_quoted;
  const folds = callsThatAre("folded");
  if (!keepsCall) chosen.call = folds[Math.floor(folds.length / 2)] ?? steps().length - 1;
  drawCharts();
  chooseCall(chosen.call);
}

function openRun(run) {
  choose(run, chosen.row);
  byId("run").focus({ preventScroll: true });
  byId("run").scrollIntoView();
}

function showDetails() {
  byId("run").append(...runNames(data.runs).map((name) => html("option", {}, name)));
  byId("run-choice").hidden = data.run_count < 2;
  byId("run").onchange = (event) => choose(event.target.selectedIndex, chosen.row);
  byId("row").onchange = (event) => choose(chosen.run, event.target.selectedIndex, true);
  byId("step").oninput = (event) => chooseCall(event.target.valueAsNumber);
  // After Back or a reload. The file may have been written anew since then.
  const { run, row } = history.state ?? chosen;
  choose(data.runs[run] ? run : 0, data.rows[row] ? row : data.advised);
  new ResizeObserver(drawCharts).observe(byId("tokens"));
}

showOverview(data, openRun);
if (detail()) showDetails();
else for (const part of document.querySelectorAll("[data-detail]")) part.hidden = true;
