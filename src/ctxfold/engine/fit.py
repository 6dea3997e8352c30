"""The result of a fit: the request to send, and the conversation that it belongs to."""

from __future__ import annotations

import dataclasses
from typing import Any

from ctxfold import formats
from ctxfold.archive import Scope
from ctxfold.engine.branch import Branch
from ctxfold.engine.fitting import advance
from ctxfold.engine.journal import applied
from ctxfold.engine.outgoing import outgoing
from ctxfold.engine.setup import Setup
from ctxfold.engine.step import Step
from ctxfold.errors import BudgetError, CtxfoldError
from ctxfold.fold.recall import RECALL, RecallTool, locate, recall
from ctxfold.fold.report import Report
from ctxfold.formats import Format, read_usage
from ctxfold.messages import Json
from ctxfold.search import Hit
from ctxfold.state import tools as note_tools
from ctxfold.state.facts import Fact, key_facts
from ctxfold.state.modules import ModuleLibrary
from ctxfold.state.notes import Notes
from ctxfold.tokens.overflow import Overflow, is_binding_error, read_overflow

PAGE_SHARE = 0.25  # of the room: the most that one recall brings back
PAGE_TOKENS = 60, 2_000, 8_000  # the least, the size before any fit, and the most


def tool_definitions(api: Format, kinds: tuple[str, ...], modules: ModuleLibrary) -> list[Json]:
    offered = [RECALL if kind == "recall" else note_tools.tools_for([kind], modules)[0] for kind in kinds or ["recall"]]
    return [formats.plain(api.tool(tool)) for tool in offered]


class Conversation:
    """One history, and all that can be asked of it."""

    def __init__(self, setup: Setup, branch: Branch) -> None:
        self._setup = setup
        self._branch = branch

    @property
    def format(self) -> Format:
        return self._branch.scribe.format

    @property
    def scope(self) -> Scope:
        return self._branch.scope

    def continues(self, earlier: Conversation) -> bool:
        return not earlier.length or self._branch.holds(earlier.length - 1, earlier.tip)

    @property
    def is_forgotten(self) -> bool:
        return self._branch.is_forgotten

    @property
    def last_report(self) -> Report | None:
        return self._branch.report

    @property
    def notes(self) -> Notes:
        """Anchors, tasks and modules as the next view will have them."""
        state = self._branch.state
        return applied(
            state.notes, [*self._branch.pending, *self._setup.journals.since(state.marks)[0]], self._branch.history
        )

    @property
    def tip(self) -> bytes:
        """The key of the history's last message."""
        return self._branch.history[-1].key if self._branch.history else b""

    @property
    def length(self) -> int:
        return len(self._branch.history)

    def recall(self, ref: int | str) -> str:
        return recall(self._branch.history, ref)

    def original(self, ref: int | str) -> Json:
        message: Json = formats.plain(locate(self._branch.history, ref)[0].message.raw)
        return message

    def history(self) -> list[Json]:
        return [formats.plain(entry.message.raw) for entry in self._branch.history]

    def search(self, query: str, limit: int = 5) -> list[Hit]:
        if not isinstance(query, str) or not isinstance(limit, int) or limit < 1:
            raise CtxfoldError("`search` takes a text and a positive `limit`.")
        return self._branch.index.search(self._branch.history, query, limit)

    def key_facts(self) -> list[Fact]:
        return key_facts(self._branch.history)

    def tools(self, *kinds: str) -> list[Json]:
        return tool_definitions(self.format, kinds, self._setup.modules)

    def run_tool(self, name: str, arguments: Any) -> str:
        branch = self._branch
        if name == RECALL.name:
            return RecallTool(branch.history, self.search, branch.scribe.counter.text, self._page_tokens()).run(
                arguments
            )
        result, change = note_tools.run(self.notes, name, arguments, self._setup.modules)
        if change:
            branch.pending.append(change)
        return result

    def observe(self, usage: Any) -> None:
        branch = self._branch
        calibration = branch.state.calibration.observed(branch.counted, read_usage(usage).input)
        if calibration != branch.state.calibration:
            branch.state = branch.state._replace(calibration=calibration)
            self._setup.ledger.store_usage(branch)

    def _page_tokens(self) -> int:
        least, usual, most = PAGE_TOKENS
        if not (report := self._branch.report):
            return usual
        room = report.budget - sum(report.breakdown[name] for name in ("system", "tools", "task", "anchors"))
        return max(least, min(int(room * PAGE_SHARE), most))


class Fit(Conversation):
    """`request` is the body to send, and `messages` the list in it."""

    def __init__(self, setup: Setup, step: Step, is_list: bool = False) -> None:
        super().__init__(setup, step.branch)
        assert step.branch.report
        self._step = step
        self._is_list = is_list
        self.report: Report = step.branch.report
        self.messages = outgoing(step.branch, step.request)

    @property
    def request(self) -> Json:
        body = self.format.pack(self._step.request, self.messages)
        if self._setup.settings.compaction == "provider":
            return self.format.with_compaction(body, self.report.budget)
        return body

    @property
    def result(self) -> Any:
        """The list or the body, whichever the caller gave."""
        return self.messages if self._is_list else self.request

    def fold(self) -> Fit:
        """The same request, folded now."""
        return self._again(must_fold=True)

    def refit(self, error: Any) -> Fit | None:
        """Another try after an overflow, or after refused thinking. None for any other error, or if nothing helps."""
        overflow = error if isinstance(error, Overflow) else read_overflow(error)
        if not overflow and not is_binding_error(error):
            return None
        try:
            fit = self._again(overflow, must_unbind=not overflow)
        except BudgetError:
            return None
        return fit if fit.messages != self.messages else None

    def _again(self, overflow: Overflow | None = None, **wishes: Any) -> Fit:
        if self.is_forgotten:
            raise CtxfoldError("This conversation has been forgotten.")
        branch, last = dataclasses.replace(self._branch), self._step
        if overflow:
            calibration = branch.state.calibration.overflowed(branch.counted, overflow, last.request.max_output)
            branch.state = branch.state._replace(calibration=calibration)
        step = Step(branch, last.request, last.settings, last.modules, last.stretch, **wishes)
        advance(self._setup, step, self._branch)
        return Fit(self._setup, step, self._is_list)
