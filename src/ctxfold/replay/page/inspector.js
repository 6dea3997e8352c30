const PAGE = 100; // messages drawn at a time
const OPEN_UP_TO = 30_000; // characters

function viewAt(detail, steps, call) {
  const view = [];
  for (const step of steps.slice(0, call + 1)) {
    view.length = step.kept;
    for (const id of step.added) view.push(detail.messages[id]);
  }
  return view;
}

// Runs of messages that both sides have, and between them what the history has against what stands in its place.
function aligned(history, view) {
  const groups = [];
  const group = (isSame) => {
    if (groups.at(-1)?.isSame !== isSame) groups.push({ isSame, original: [], seen: [] });
    return groups.at(-1);
  };
  let next = 0;
  const skipTo = (position) => {
    while (next < position) group(false).original.push(history[next++]);
  };
  for (const message of view) {
    const isSame = message.position >= next;
    skipTo(message.position);
    group(isSame).seen.push(message);
    if (isSame) next += 1;
  }
  skipTo(history.length);
  return groups;
}

function messageLine(message, isOpen) {
  const label = message.position < 0 ? message.role : `#${message.position} ${message.role}`;
  const summary = html(
    "summary",
    {},
    swatch(message.kind),
    html("span", { class: "meta" }, label),
    html("span", { class: "gist" }, message.text.slice(0, 240)),
    html("span", { class: "meta" }, number(message.tokens)),
  );
  const line = html("details", {}, summary);
  line.addEventListener("toggle", () => line.append(html("pre", {}, message.text)), { once: true });
  line.open = isOpen;
  return line;
}

function side(messages, caption, isOpen) {
  const size = `${counted(messages.length, "message")}, ${counted(sum(messages.map((each) => each.tokens)), "token")}`;
  const holder = html("div", { class: "side" }, html("p", { class: "caption" }, messages.length ? `${caption}: ${size}` : "Nothing"));
  let room = OPEN_UP_TO;
  const showFrom = (start) => {
    for (const message of messages.slice(start, start + PAGE)) {
      const opens = isOpen && room > 0 && message.text.length > 80;
      if (opens) room -= message.text.length;
      holder.append(messageLine(message, opens));
    }
    if (start + PAGE >= messages.length) return;
    const more = holder.appendChild(html("button", { class: "more" }, `Show more (${number(messages.length - start - PAGE)} left)`));
    more.onclick = () => {
      more.remove();
      showFrom(start + PAGE);
    };
  };
  showFrom(0);
  return holder;
}

function pair({ isSame, original, seen }) {
  if (isSame) return html("div", { class: "pair same" }, side(seen, "The same in both", false));
  const sides = [side(original, "Original", original.length === 1), side(seen, "In its place", true)];
  return html("div", { class: "pair changed" }, ...sides);
}

function showCall(detail, steps, call) {
  const [step, whole] = [steps[call], detail.whole[call]];
  byId("readout").replaceChildren(
    html("b", {}, `Call ${number(call + 1)} of ${number(steps.length)}${step.folded ? ", a fold" : ""}. `),
    `${Math.round((100 * step.cached) / step.tokens)}% of it is read from the cache. `,
    step.needed ? `The reply used ${counted(step.needed, "earlier fact")}, and the view shows ${step.lost ? number(step.needed - step.lost) : "them all"}.` : "",
  );
  byId("lost").replaceChildren(step.lost ? "Not shown:" : "", ...step.examples.map((fact) => html("code", {}, fact)));
  const titles = [`The whole history: ${counted(whole.tokens, "token")}`, `With ctxfold: ${counted(step.tokens, "token")}`];
  byId("sides").replaceChildren(
    html("div", { class: "pair titles" }, ...titles.map((title) => html("div", { class: "side" }, title))),
    ...aligned(detail.messages.slice(0, whole.end), viewAt(detail, steps, call)).map(pair),
  );
}
