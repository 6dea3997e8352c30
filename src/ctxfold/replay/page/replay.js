// The page of `ctxfold replay`: what would have happened.
const BASELINE = "send everything";

const sideTitles = (step, whole) => [`The whole history: ${counted(whole.tokens, "token")}`, `With ctxfold: ${counted(step.tokens, "token")}`];
const remarkOn = (step, whole) =>
  `${Math.round((100 * step.cached) / step.tokens)}% of it is read from the cache. ${whole.refused ? "The model would refuse the whole history." : ""}`;

function showOverview(data, open) {
  showSummary(data);
  showComparison(data);
  showRuns(data, open);
  byId("row").append(...data.rows.map((row) => html("option", {}, settingOf(row))));
}

function recipe(title, text) {
  const code = html("code", {}, text);
  const copy = button({ "aria-live": "polite" }, "Copy", async () => {
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      copy.textContent = "Selected";
    }
  });
  copy.onblur = () => (copy.textContent = "Copy");
  return html("div", { class: "recipe" }, html("span", {}, title), code, copy);
}

function showSummary(data) {
  const [row, whole] = [data.rows[data.advised], data.whole];
  byId("subject").textContent = data.subject;
  [byId("verdict").textContent, byId("reason").textContent] = data.advice;
  byId("recipes").append(recipe("Proxy", data.recipe.command), recipe("Python", data.recipe.code));
  byId("tiles").append(
    compared(`Net cost, with budget ${number(row.budget)}`, row.net_cost, whole.cost, dollars),
    compared("Tokens sent", row.tokens, whole.tokens, compact),
    compared("Largest call", row.peak, whole.peak, compact),
    tile("Blind steps", `${+((100 * row.blind) / row.calls).toFixed(1)}%`, `${number(row.blind)} of ${counted(row.calls, "call")}`),
  );
  if (data.recorded?.calls === whole.calls - whole.beyond_window) {
    byId("tiles").firstElementChild.append(html("span", {}, `as recorded: ${dollars(data.recorded.cost)}`));
  }
  byId("headline").textContent = data.headline;
  byId("headline").hidden = data.recommended_budget === data.budget; // the lead has said it
  showNotes([...data.notes, ...data.warnings]);
}

function showComparison(data) {
  const [titles, ...cells] = data.table;
  const lines = [...byId("comparison").appendChild(table(titles, cells)).tBodies[0].rows].slice(-data.rows.length);
  lines[data.advised].className = "chosen";
  if (data.recommended_budget) lines[data.advised].cells[0].append(" ", html("span", { class: "badge" }, "recommended"));
}

// The runs' names, without the folder that they share.
function runNames(runs) {
  let folder = runs[0].name;
  do folder = folder.slice(0, -1).replace(/[^\\/]*$/, "");
  while (!runs.every(({ name }) => name.startsWith(folder)));
  return runs.map(({ name }) => name.slice(folder.length));
}

function showRuns(data, open) {
  const [title, hint, holder] = byId("runs").children;
  const names = runNames(data.runs);
  const isCut = data.runs.length < data.run_count;
  byId("runs").hidden = data.run_count < 2;
  title.textContent = isCut ? `The ${data.runs.length} longest of ${counted(data.run_count, "run")}` : "Runs";
  hint.textContent = `With ${settingOf(data.rows[data.advised])}.${isCut ? " --json lists them all." : ""}`;
  const rows = data.runs.map(({ name, whole, totals: { [data.advised]: own }, detail }, run) => [
    detail ? button({ title: name }, names[run], () => open(run)) : names[run],
    number(whole.calls),
    `${compact(whole.peak)} → ${compact(own.peak)}`,
    `${dollars(whole.cost)} → ${dollars(own.net_cost)}`,
    change(own.net_cost, whole.cost),
    number(own.blind),
  ]);
  holder.append(table(["Run", "Calls", "Peak", "Net cost", "Change", "Blind steps"], rows));
}
