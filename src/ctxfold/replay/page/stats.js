// The page of `ctxfold stats`: calls that were really made.
const BASELINE = "without ctxfold";

const runNames = (runs) => runs.map(({ name }) => name);
const remarkOn = (step) => step.remark;

function sideTitles(step, whole) {
  const [theirs, ours] = [whole, step].map(({ tokens }) => counted(tokens, "token"));
  if (step.is_shadow) return [`Received: ${theirs}`, `With ctxfold it would be: about ${ours}`];
  return [`The whole history. Without ctxfold: about ${theirs}`, `Received: ${ours}`];
}

function showOverview({ subject, total, titles, sessions, notes }, open) {
  const isShadow = total.shadow_calls === total.calls;
  const percent = Math.round(100 * Math.abs(total.saving));
  const effect = total.saving < 0 ? "added" : "saved";
  const measure = total.cost ? "cost" : "input tokens";
  const verdict = percent ? `${effect} about ${percent}% ${total.saving < 0 ? "to" : "of"} the ${measure}` : "made no difference";
  byId("subject").textContent = subject;
  byId("verdict").textContent = `ctxfold ${isShadow ? "would have " : ""}${verdict}.`;
  byId("tiles").append(
    total.cost ? compared("Cost with ctxfold", total.cost_with, total.cost_without, dollars) : tile("Cost", "-", "no known price"),
    compared("Input tokens", total.tokens_with, total.tokens_without, compact),
    tile("Folds", number(total.folds), `in ${counted(total.calls, "call")}`),
    tile("Recalls", number(total.recalls), `${counted(total.compactions, "compaction")} answered`),
  );
  const rows = sessions.map(({ cells: [name, ...figures], run }) => [run === null ? name : button({}, name, () => open(run)), ...figures]);
  byId("sessions").appendChild(table(titles, rows)).tBodies[0].lastChild.className = "chosen";
  showNotes(notes);
}
