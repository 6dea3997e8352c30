const PAGE = 100; // messages drawn at a time
const OPEN_UP_TO = 30_000; // characters
const CHIP = 80; // characters of a missing name or line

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
    const showMore = () => {
      const last = more.previousElementSibling;
      more.remove();
      showFrom(start + PAGE);
      last.nextElementSibling.firstElementChild.focus();
    };
    const more = holder.appendChild(button({ class: "more" }, `Show more (${number(messages.length - start - PAGE)} left)`, showMore));
  };
  showFrom(0);
  return roving(holder, "summary, .more");
}

function pair({ isSame, original, seen }) {
  if (isSame) return html("div", { class: "pair same" }, side(seen, "The same in both", false));
  const sides = [side(original, "Original", original.length === 1), side(seen, "In its place", true)];
  return html("div", { class: "pair changed" }, ...sides);
}

function showHolder(message, text) {
  const at = text ? message.text.indexOf(text) : -1;
  const mark = html("mark", {}, text);
  const parts = at < 0 ? [message.text] : [message.text.slice(0, at), mark, message.text.slice(at + text.length)];
  const caption = `It was in #${message.position} ${message.role}, of ${counted(message.tokens, "token")}`;
  const pane = html("div", { class: "side", tabindex: 0, role: "region", "aria-label": caption });
  pane.append(html("p", { class: "caption" }, caption), html("pre", {}, ...parts));
  byId("holder").replaceChildren(pane);
  pane.scrollTop = mark.offsetTop - pane.clientHeight / 2;
  pane.scrollIntoView({ block: "nearest" });
}

function showMissing(detail, step) {
  const chips = step.missing.map(({ text, kind, holder }) => {
    const label = text.trim().length > CHIP ? `${text.trim().slice(0, CHIP)}…` : text.trim() || `a ${kind}`;
    const title = kind === "line" ? "A line that the step edits" : "A name that the step uses";
    return button({ title }, `${label} → #${detail.messages[holder].position}`, () => showHolder(detail.messages[holder], text));
  });
  const rest = step.blind > chips.length ? `and ${number(step.blind - chips.length)} more` : "";
  byId("missing").replaceChildren(...(step.blind ? [roving(html("div", {}, "Not in view:", ...chips, rest), "button")] : []));
  byId("holder").replaceChildren();
}

function showCall(detail, steps, call) {
  const [step, whole] = [steps[call], detail.whole[call]];
  byId("readout").replaceChildren(
    html("b", {}, `Call ${number(call + 1)} of ${number(steps.length)}${step.folded ? ", a fold" : ""}${step.blind ? ", blind" : ""}. `),
    whole.pause >= 60 ? `It comes after ${duration(whole.pause)}. ` : "",
    remarkOn(step, whole),
  );
  showMissing(detail, step);
  const history = "end" in whole ? detail.messages.slice(0, whole.end) : viewAt(detail, detail.whole, call);
  byId("sides").hidden = !history.length;
  byId("sides").replaceChildren(
    html("div", { class: "pair titles" }, ...sideTitles(step, whole).map((title) => html("div", { class: "side" }, title))),
    ...aligned(history, viewAt(detail, steps, call)).map(pair),
  );
}
