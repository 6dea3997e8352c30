"""A whole run as the log reads it: its rounds, where each stands, and the files that they touched."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from ctxfold.entries import Entry, Round, rounds_of
from ctxfold.fold.draft import Gap
from ctxfold.strategies.steplog import worth
from ctxfold.strategies.steplog.files import Files
from ctxfold.strategies.steplog.lines import Scene
from ctxfold.strategies.steplog.steps import Step
from ctxfold.strategies.steplog.stretches import Key, Stretch, key_of, read_stretch
from ctxfold.strategies.steplog.working_set import Attention
from ctxfold.text.names import scanner

TEXT_REACH = 150  # rounds within which files' texts are followed
TALK = 12  # rounds whose words say what the agent is about

_WORD = scanner("", 4)


class Run:
    def __init__(self, gap: Gap) -> None:
        self._gap = gap
        self._known: dict[Key, Stretch] = gap.cache.get("stretches", {})
        self.spans = [self._read(gap.history[span.start : span.stop]) for span in gap.spans]
        self.shown = self._read([gap.history[entry.position] for entry in gap.shown if entry.position >= 0])
        self.folded = [each for span in self.spans for each in span]
        self.stretches = sorted([*self.folded, *self.shown], key=lambda each: each.span.start)
        gap.cache["stretches"] = {each.key: each for each in self.stretches}  # no longer those of other branches

    @property
    def unread(self) -> list[Stretch]:
        """Those that nothing had read before."""
        return [each for each in self.stretches if each.key not in self._known]

    @cached_property
    def scenes(self) -> dict[Stretch, Scene]:
        gap, opened = self._gap, self._starts_of_work[-1]
        done = {task.id for task in gap.notes.tasks if task.status == "done"}
        scenes, request, before, leftovers = {}, "", "", worth.of_leftovers(gap.most)
        for index, stretch in enumerate(self.stretches):
            emphasis = worth.PRIORITIES[stretch.priority]
            if done and Round(tuple(gap.history[stretch.span.start : stretch.span.stop])).subtask in done:
                emphasis *= worth.FINISHED_SUBTASK
            request = stretch.words[:600] if len(stretch.words) > 12 else request
            age, is_finished = len(self.stretches) - 1 - index, index < opened
            query = request, before, stretch.said
            scenes[stretch] = Scene(age, emphasis, is_finished, leftovers if is_finished else 1, query)
            before = stretch.steps[-1].title if stretch.steps else ""
        return scenes

    def repeats(self) -> dict[Step, Step]:
        """Each step whose call was made again, with the last that made it."""
        steps = [step for each in self.stretches for step in each.steps if step.kind != "edit" and step.call.name]
        last = {(step.title, step.detail): step for step in steps}
        return {step: later for step in steps if (later := last[step.title, step.detail]) is not step}

    def files(self, stretches: Sequence[Stretch], is_in_tool_role: bool) -> Files:
        files = Files()
        for stretch in stretches:
            age = self.scenes[stretch].age
            for step in stretch.steps:
                files.follow(step, age, age <= TEXT_REACH and (is_in_tool_role or step.is_in_users_role))
        return files

    def used_names(self) -> list[tuple[int, set[str]]]:
        """Those of each recent call, with its age."""
        return [(self.scenes[each].age, step.names) for each in self.stretches[-TEXT_REACH:] for step in each.steps]

    def attention(self) -> Attention:
        run = self.stretches
        requests = [each.words[:8_000] for each in run if each.words] or [""]
        texts = requests[-2:]
        planning = [each for each in run if any(piece.kind == "plan" for piece in each.pieces)]
        texts += [step.call.text for each in planning for step in each.steps][-1:]
        for stretch in run[-TALK:]:
            texts += [stretch.said, *(step.title for step in stretch.steps if step.kind in ("look", "run"))]
            texts += [step.output[-1_500:] for step in stretch.steps if step.result.has_failed or step.kind == "look"]
        *_, last_age, open_age = len(run), *(len(run) - 1 - start for start in self._starts_of_work)
        focus, leftovers = set(_WORD.findall("\n".join(texts))), worth.of_leftovers(self._gap.most)
        return Attention(focus, requests[0], open_age, last_age, self._lines_in_view(), leftovers)

    def _lines_in_view(self) -> set[str]:
        lines = {""}
        for step in (step for each in self.shown for step in each.steps):
            if step.answer and step.answer[0].position not in self._gap.shrunk:
                lines.update(*(passage for read in step.passages.values() for _, passage in read))
                lines.update(*(each.text.split("\n") for each in step.operations if each.kind != "read"))
        return lines

    @cached_property
    def _starts_of_work(self) -> list[int]:
        """Where each request begins. One that interrupts the agent goes on with its work, as does a plan's answer."""
        run = self.stretches
        starts = [0, *(at for at, (before, each) in enumerate(pairwise(run), 1) if each.words and not before.steps)]
        last = [step for each in run[starts[-2] : starts[-1]] for step in each.steps] if starts[1:] else []
        kinds = {each.kind for step in last for each in step.operations}
        return starts[:-1] if "read" in kinds and kinds <= {"read", "run"} else starts

    def _read(self, entries: Sequence[Entry]) -> list[Stretch]:
        keep_tools, count = self._gap.keep_tools, self._gap.count
        return [self._known.get(key_of(each)) or read_stretch(each, keep_tools, count) for each in rounds_of(entries)]
