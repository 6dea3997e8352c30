"""The steps between two things that stay, and the reply that ends them: what a log could say, and how it reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ctxfold.fold.draft import Gap, Section
from ctxfold.strategies.steplog import worth
from ctxfold.strategies.steplog.blocks import paragraphs_of
from ctxfold.strategies.steplog.choice import Item
from ctxfold.strategies.steplog.lines import Line, Scene, Sized, body_of, index_of
from ctxfold.strategies.steplog.page import excerpt, fenced, quoted
from ctxfold.strategies.steplog.steps import Step
from ctxfold.strategies.steplog.stretches import Stretch
from ctxfold.text.names import names_in

HEADING = 34  # tokens of a section's heading, with the messages around it
FENCE, REPLY_FRAME = 4, 20
CHEAP_CALL = 200  # tokens of a call that is worth showing only to carry a section
LONGEST_DETAIL = 6_000  # characters
SHORT_CALL = BRIEF_OUTPUT = 400
LATE_CALL, BAD_CALL = 400, 900  # as if it were so much longer
REACH = 400  # rounds, beyond which a step is told only for a brief result that cannot be had again

_NEVER = Item("", 0, 0)


class Story:
    def __init__(self, stretches: list[Stretch], gap: Gap) -> None:
        self._gap = gap
        is_closed = bool(stretches[-1].said) and not any(step.call.kind == "call" for step in stretches[-1].steps)
        # After a request that gave way, steps would seem to follow from the one before.
        self.known = next((index for index, each in enumerate(stretches) if each.words), len(stretches))
        self.reply = stretches[-1] if is_closed and self.known == len(stretches) and not stretches[-1].steps else None
        self.stretches = stretches[:-1] if self.reply else stretches
        self.carrier = min(self._carriers(), key=lambda pair: pair[0], default=(0, None))[1]
        tokens = gap.count(self.carrier.call.text) if self.carrier else 0
        self.opening = Item("", HEADING + tokens, 0, names=self.carrier.names if self.carrier else set())
        self.lines: list[Line] = []
        self.paragraphs: list[Item] = []

    @property
    def span(self) -> range:
        return range(self.stretches[0].span.start, self.stretches[-1].span.stop)

    def items(self, scenes: dict[Stretch, Scene], repeats: dict[Step, Step]) -> Iterator[Item]:
        for stretch in self.stretches[: self.known]:
            steps = [step for step in stretch.steps if self.carrier or step.is_in_users_role]
            is_near = scenes[stretch].age <= REACH
            for step in steps:
                if is_near or step is self.carrier or _is_lasting(step):
                    self._add(step, scenes[stretch], repeats.get(step))
                    continue
                step.forget()  # it will not be told again
                if self.lines and self.lines[-1].item is _NEVER:
                    self.lines[-1].steps.append(step)
                else:
                    self.lines.append(Line([step], _NEVER))
            if is_near and stretch.said.strip() and steps:
                line = next(line for line in reversed(self.lines) if steps[0] in line.steps)
                line.said += self._remarks(stretch, scenes[stretch])
        for line in (line for line in self.lines if line.item is not _NEVER):
            yield from (line.item, *line.said, *filter(None, [line.detail, line.index]), *line.body)
        if self.reply:
            yield from self._reply_items(self.reply, scenes[self.reply])

    def sections(self, files: str, cached_share: float) -> Iterator[Section]:
        """Rounds stay whole if they take no more than their log, or if that would be `cached_share` of them."""
        if self.stretches:
            text = "\n".join(filter(None, [self._text(), files])) if self.opening.is_chosen else ""
            whole = sum(each.round.tokens for each in self.stretches)
            may_stay = not files and self.known >= len(self.stretches)
            if may_stay and whole * (cached_share or 1) <= (
                self._gap.count(text) + self.opening.tokens if text else HEADING
            ):
                yield Section(self.span, is_kept=True)
            else:
                yield Section(self.span, text, self.carrier.call if text and self.carrier else None)
        if self.reply:
            yield self._reply_section(self.reply)

    def _reply_section(self, reply: Stretch) -> Section:
        text = excerpt(self.paragraphs)
        is_whole = all(each.is_chosen for each in self.paragraphs)
        if is_whole or (text and reply.round.tokens <= self._gap.count(text) + REPLY_FRAME):
            return Section(reply.span, is_kept=True)
        parts = [
            (entry, index, part) for entry in reply.round.entries for index, part in enumerate(entry.message.parts)
        ]
        places = [
            (entry.position, index)
            for entry, index, part in parts
            if part.kind == "text" and entry.message.role == "assistant"
        ]
        return (
            Section(reply.span, is_kept=True, edits=dict.fromkeys(places, "") | {places[0]: text})
            if text
            else Section(reply.span)
        )

    def _text(self) -> str:
        texts: list[str] = []
        untold: list[Step] = []
        for line in self.lines:
            said, is_told = excerpt(line.said), line.item.is_chosen or self.carrier in line.steps
            if said or is_told:
                texts += [_passed_over(untold), said and quoted(f"#{line.steps[0].entry.ref} You said: ", said)]
                untold = []
            if is_told:
                texts.append(self._told(line))
            else:
                untold += line.steps
        return "\n".join(filter(None, [*texts, _passed_over(untold)]))

    def _carriers(self) -> Iterator[tuple[int, Step]]:
        """An early call with short arguments, whose result the log can stand in for."""
        for index, stretch in enumerate(self.stretches[: self.known]):
            for step in stretch.steps:
                if step.answer and step.answer[1].kind == "result" and not step.is_in_users_role:
                    is_able = self._gap.can_carry(step.call) and self._gap.can_carry(step.answer[1])
                    # Any but the first seems to come before the steps that led to it. A mistake sets a bad example.
                    is_mistake = step.result.has_failed and not step.has_listings
                    cost = (
                        max(len(step.call.text), SHORT_CALL) + LATE_CALL * bool(index) + index + BAD_CALL * is_mistake
                    )
                    yield from [(cost, step)] * is_able

    def _add(self, step: Step, scene: Scene, repeat: Step | None) -> None:
        last = self.lines[-1] if self.lines and self.lines[-1].item is not _NEVER else None
        is_alike = (
            last and last.steps[-1].title == step.title and not (step.output or step.detail or last.steps[-1].output)
        )
        if last and is_alike and last.steps[-1].outcome() == step.outcome() and self.carrier not in (step, *last.steps):
            last.steps.append(step)
            return
        weight = scene.emphasis * (worth.FINISHED["steps"] if scene.is_finished else 1)
        if "size" not in step.remembered:
            text = f"#{step.entry.ref} {step.title} → {step.outcome()}\n"
            step.remembered["size"] = text, self._gap.count(text), names_in(text)
        text, tokens, names = step.remembered["size"]
        value = worth.of_line(step) * weight * worth.fading(scene.age, "step", 0.4)
        item = Item(text, tokens, value * (0.5 if repeat else 1), self.opening, names, worth.SEEN_NAME["said"] * weight)
        if step is self.carrier:
            self.opening.tokens += max(tokens - self._gap.count(step.title), 0)
            item.tokens = 1
        self.lines.append(line := Line([step], item, repeated_at=repeat.entry.ref if repeat else ""))
        if step.kind == "recall" or (scene.age > REACH and len(step.output) > BRIEF_OUTPUT):
            return
        if step.detail and step is not self.carrier and len(step.detail) <= LONGEST_DETAIL:
            if "detail" not in step.remembered:
                step.remembered["detail"] = self._gap.count(step.detail) + FENCE
            size = step.remembered["detail"]
            # A script that changed a file is the only record of the change.
            is_change = any(each.kind == "change" for each in step.operations) and not step.result.has_failed
            rate = worth.DETAIL["change" if is_change else "other"]
            value = size * rate * weight * worth.fading(scene.age, "name") * scene.leftovers
            line.detail = Item(step.detail, size, value, item, step.names, heed=scene.leftovers)
        if not step.is_short:
            line.body = body_of(step, scene, line, self._gap)
            line.index = index_of(step, scene, line, self._gap)

    def _paragraphs(self, stretch: Stretch) -> list[Sized]:
        if "said" not in stretch.remembered:
            blocks = paragraphs_of(worth.without_intention(stretch.said) if stretch.steps else stretch.said)
            sizes = [self._gap.count(block.text) for block in blocks]
            names, rates = (names_in(block.text) for block in blocks), worth.of_remarks(blocks, sum(sizes))
            stretch.remembered["said"] = [Sized(*row) for row in zip(blocks, sizes, names, rates, strict=True)]
        return list(stretch.remembered["said"])

    def _remarks(self, stretch: Stretch, scene: Scene) -> list[Item]:
        weight = (
            scene.emphasis
            * worth.fading(scene.age, "step", 0.5)
            * (worth.FINISHED["steps"] if scene.is_finished else 1)
        )
        items: list[Item] = []
        for block, tokens, names, rate in self._paragraphs(stretch):
            lead = self.opening if block.lead is None else items[block.lead]
            items.append(
                Item(block.text, tokens + 8, tokens * rate * weight, lead, names, worth.SEEN_NAME["said"] * weight)
            )
        return items

    def _reply_items(self, reply: Stretch, scene: Scene) -> list[Item]:
        # A claim of work done should be seen to follow the work.
        follows_steps = self.lines and self.opening.tokens <= CHEAP_CALL
        first = None
        for block, tokens, names, _ in self._paragraphs(reply):
            rate = worth.REPLY["later" if first else "first"] * scene.emphasis * worth.fading(scene.age, "step", 0.5)
            rate *= 1 + worth.ANSWERED * worth.fading(scene.age, "fresh")
            parent = (
                self.paragraphs[block.lead]
                if block.lead is not None
                else first or (self.opening if follows_steps else None)
            )
            self.paragraphs.append(
                Item(
                    block.text,
                    tokens + (1 if first else REPLY_FRAME),
                    (tokens + (0 if first else REPLY_FRAME)) * rate,
                    parent,
                    names,
                    worth.SEEN_NAME["said"],
                )
            )
            first = first or self.paragraphs[0]
        return self.paragraphs

    def _told(self, line: Line) -> str:
        step, body = line.steps[0], excerpt(line.body)
        is_detailed = line.detail and line.detail.is_chosen
        title = "(the call above)" if step is self.carrier else step.call.name if is_detailed else step.title
        times = f" ({len(line.steps)} times)" if len(line.steps) > 1 else ""
        outcome = step.outcome(body) + (f" (run again at #{line.repeated_at})" if line.repeated_at and body else "")
        if line.index and line.index.is_chosen and not all(name in body for name in line.index.names):
            outcome += f", which has {line.index.text}"
        if is_detailed:
            texts = [f"#{step.entry.ref} {title}", fenced(step.detail), f"→ {outcome}"]
        else:
            texts = [f"{_refs(line.steps)} {title}{times} → {outcome}"]
        return "\n".join([*texts, fenced(body)] if body else texts)


def _is_lasting(step: Step) -> bool:
    return step.kind == "run" and 0 < len(step.output) <= BRIEF_OUTPUT


def _passed_over(steps: Sequence[Step]) -> str:
    failures = sum(step.result.has_failed for step in steps)
    count = f"{len(steps)} step{'s' * (len(steps) > 1)} not shown{f', {failures} failed' if failures else ''}"
    return f"{_refs(steps)} ({count})" if steps else ""


def _refs(steps: Sequence[Step]) -> str:
    first, last = steps[0].entry.ref, steps[-1].entry.ref
    return f"#{first}" if first == last else f"#{first}-#{last}"
