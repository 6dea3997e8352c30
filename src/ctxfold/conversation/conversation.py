"""A handle's fits: read, load, plan, commit. Only this writes to the cache, and tells the records what to store."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ctxfold import formats
from ctxfold.archive import Archive, Scope
from ctxfold.conversation.cache import Branch, Cache, Inheritance, Snapshot, inherit
from ctxfold.conversation.changes import ChangeLog
from ctxfold.conversation.reading import Given, Reader, Reading
from ctxfold.conversation.records import Records
from ctxfold.conversation.rewriting import BATCH, LEAST_REWRITTEN, Rewrites
from ctxfold.conversation.stored_format import filing
from ctxfold.entries import rounds_of, tokens_of
from ctxfold.errors import BudgetError, StoreError
from ctxfold.fold.plan import Plan, plan, size_of
from ctxfold.fold.sent import Program, Sent
from ctxfold.fold.terms import Terms
from ctxfold.fold.thrift import observed
from ctxfold.history import History
from ctxfold.messages import Request, Usage
from ctxfold.settings import Settings
from ctxfold.state.changes import Change
from ctxfold.state.modules import ModuleLibrary
from ctxfold.tokens.caching import prompt_cache
from ctxfold.tokens.counter import Recent
from ctxfold.tokens.overflow import Overflow

MOST_PASSING_MESSAGES = 12
MOST_PASSING_SHARE = 0.7  # of the budget

_noting = threading.Lock()


@dataclass(frozen=True)
class Conversation:
    settings: Settings
    scope: Scope
    logs: tuple[ChangeLog, ...]  # the handle's own, after those that it inherits
    archive: Archive  # this and the rest are shared with the context that opened the handle
    cache: Cache
    shared_modules: ModuleLibrary

    def fit(self, given: Given, stretch: bool) -> tuple[Request, Branch]:
        started_ns = time.time_ns()
        request, reading, cached = self._read(given)
        records, known = self._remember(request, reading, cached)
        terms = self._terms(request, reading.history, records, known, stretch)
        sent = records.load(reading.history, known.sent, terms)
        sent, early = _after_a_retry(sent, known, reading.history, records, terms)
        planned = _settle(sent, reading.history, records, terms, early)

        snapshot = Snapshot(reading, sent, terms.workspace, records, self.settings, self.logs, early and early.sent)
        if known.replaced >= LEAST_REWRITTEN and planned.folded and cached and cached.snapshot:
            snapshot = snapshot._replace(rewrites=self._pruned(cached.snapshot, reading.history, known.shared))
        is_fork = (known.replaced and not early) or not known.is_related
        branch = self._hold(self._model_of(given), snapshot, planned, terms, None if is_fork else cached)
        self._announce(branch, started_ns)
        return request, branch

    def again(self, branch: Branch, last: Snapshot, overflow: Overflow | None, **wishes: Any) -> Branch:
        """Fit the same request again, under other wishes or after an overflow."""
        assert last.terms
        started_ns = time.time_ns()
        sent, records = last.sent, last.records._replace(program=self.program())
        terms = last.terms._replace(program=records.program, now=self.settings.clock(), **wishes)
        if overflow:
            sent = sent._replace(calibration=sent.calibration.overflowed(_counted(last), overflow, terms.max_output))
        planned = _settle(sent, last.reading.history, records, terms)
        branch = self._hold(branch.model, last._replace(records=records), planned, terms, branch)
        self._announce(branch, started_ns)
        return branch

    def resume(self) -> Branch | None:
        """The named conversation, as its last fit in any process left it."""
        program = self.program()
        if not (heads := self.archive.heads(*self.scope, limit=1)):
            return None
        [head] = heads
        branch = self.cache.holding(self.scope, head.length - 1, head.tip)
        if branch and (last := branch.snapshot) and len(last.reading.history.entries) == head.length:
            is_own = program.has_made(last.sent.change_heads) and program.modules.includes(last.records.program.modules)
            if is_own:
                return branch
        messages = self.archive.history(head)
        given = Given(messages, {}, lambda api: api.body(messages), formats.named(head.format))
        request, reading, cached = self._read(given)
        records, known = self._remember(request, reading, cached)
        sent = records.load(reading.history, known.sent, None)
        sent = sent.arrived(reading.history, len(reading.history.entries), program.modules)
        snapshot = Snapshot(reading, sent, known.workspace, records, self.settings, self.logs)
        self.cache.put(branch := Branch(self.scope, self._model_of(given), snapshot), None)
        return branch

    def observe(self, branch: Branch, last: Snapshot, usage: Usage) -> Callable[[], None] | None:
        """Returns what stores it for other processes, if it tells them anything."""
        sent = last.sent._replace(calibration=last.sent.calibration.observed(_counted(last), usage.input), usage=usage)
        is_changed = bool(last.report and last.report.folded)
        sent = sent._replace(watch=observed(sent.watch, usage, is_changed))
        self.cache.update(branch, sent=sent)

        def store() -> None:
            if branch.snapshot:  # or else it has been erased since
                last.records.commit_usage(last.reading.history, sent)

        return store if sent.calibration != last.sent.calibration else None

    def note(self, branch: Branch, change: Change) -> None:
        """Keep the change of a model's call in mind until that call is in the history."""
        with _noting:
            self.cache.update(branch, pending=(*(branch.snapshot.pending if branch.snapshot else ()), change))

    def program(self) -> Program:
        if self.scope.conversation:
            self.logs[-1].refresh()
        added = [module for log in self.logs for module in log.modules.values()]
        modules = ModuleLibrary([*self.shared_modules, *added]) if added else self.shared_modules
        return Program(tuple([log.chain for log in self.logs]), modules)

    def _pruned(self, old: Snapshot, history: History, shared: int) -> Rewrites:
        """Call it once `history` is stored."""
        rewrites = old.rewrites.after(old.reading.history, old.sent, history, shared)
        if len(rewrites.needless) < BATCH:
            return rewrites
        with suppress(StoreError):  # they only take room
            self.archive.drop_branches(self.scope, rewrites.needless)
        return rewrites._replace(needless=())

    def _model_of(self, given: Given) -> str:
        return self.settings.model or str(given.hints.get("model") or given.hints.get("modelId") or "")

    def _read(self, given: Given) -> tuple[Request, Reading, Branch | None]:
        """Also returns the cached branch that is most like the history."""
        cached = self.cache.closest(self.scope, self._model_of(given), given.messages)
        last = cached.snapshot.reading if cached and cached.snapshot else None
        request, reading = Reader(self.settings, self.scope, self.archive, self._cached_history).read(given, last)
        if (length := reading.alias.history) and not (last and last.alias == reading.alias):
            cached = self.cache.holding(self.scope, length - 1, reading.history.entries[length - 1].key)
        return request, reading, cached

    def _cached_history(self, position: int, key: bytes) -> History | None:
        branch = self.cache.holding(self.scope, position, key)
        return branch.snapshot.reading.history if branch and branch.snapshot else None

    def _remember(self, request: Request, reading: Reading, cached: Branch | None) -> tuple[Records, Inheritance]:
        """The records that this fit may use, and what it can take over from memory."""
        known = cached.snapshot if cached else None
        known = known if known and known.reading.made_for == reading.made_for else None
        if known and known.sent.saved.length and not self.archive.is_intact_since(known.sent.saved.at):
            known = None  # its view may leave out originals that are no longer stored
        if known and known.settings is self.settings:
            filed = known.records.filed
        else:
            filed = filing(self.settings, request.model, reading.history.factory.format.name)
        records = Records(
            self.archive, self.scope, filed, self.program(), known.records.openings if known else Recent(1)
        )
        known = known if known and known.records.filed == filed else None
        return records, inherit(known, reading.history, records, self.logs, self.settings.embedder)

    def _terms(self, request: Request, history: History, records: Records, known: Inheritance, stretch: bool) -> Terms:
        settings, counter = self.settings, history.factory.counter
        budget = settings.budget_for(request.model, request.max_output)
        system, tools = counter.system(request) + tokens_of(history.entries[: history.start]), counter.tools(request)
        return Terms(
            settings.policy,
            records.program,
            known.workspace,
            request.model,
            request.max_output,
            budget,
            fixed={"system": system, "tools": tools},
            room=budget - system - tools,
            reads_old_reasoning=counter.reads_old_reasoning(request),
            is_on_server=request.on_server,
            now=settings.clock(),
            prompt_cache=partial(prompt_cache, request, settings.cache_seconds),
            is_new_model=partial(self.cache.has_other_model, self.scope, settings.model or request.model, history),
            is_rewritten=known.is_rewritten,
            stretch=stretch,
        )

    def _hold(self, model: str, snapshot: Snapshot, planned: Plan, terms: Terms, replacing: Branch | None) -> Branch:
        history = snapshot.reading.history
        is_kept_whole = bool(self.scope.conversation or terms.policy.by_provider) and planned.sent is planned.appended
        sent = snapshot.records.keep(history, planned.sent, is_kept_whole)
        if terms.policy.embedder:
            terms.workspace.passages.prefetch(history.entries)
        report, terms = planned.report(history, terms), terms._replace(must_fold=False, must_unbind=False)
        branch = Branch(self.scope, model, snapshot._replace(sent=sent, terms=terms, report=report))
        self.cache.put(branch, replacing)
        return branch

    def _announce(self, branch: Branch, started_ns: int) -> None:
        if (held := branch.snapshot) and held.report and held.report.folded:
            from ctxfold.conversation.telemetry import announce_fold  # `logging` is slow to import

            announce_fold(held.report, branch.model, self.scope.conversation, started_ns)


def _settle(sent: Sent, history: History, records: Records, terms: Terms, early: Plan | None = None) -> Plan:
    """Plan the next view and commit it. After a lost race, plan again from the winner's."""
    while True:
        planned = plan(sent, history, terms)
        sent, is_ours = records.commit(history, planned)
        if is_ours:
            break
        terms = terms._replace(must_fold=False, must_unbind=False)
    if early:
        planned = planned._replace(folded=planned.folded or early.folded, condensed=early.condensed + planned.condensed)
    return planned._replace(sent=sent)


def _after_a_retry(
    sent: Sent, known: Inheritance, history: History, records: Records, terms: Terms
) -> tuple[Sent, Plan | None]:
    """Some callers end each request with a reminder, or a prefill, that the next one replaces.

    A fold stored on such a message would be lost with it, so a plan is first made for the history before its round.
    """
    entries = history.entries
    if not (known.replaced and known.calibration):
        return sent, None
    sent = sent._replace(calibration=known.calibration)  # a retry does not undo what the provider has said
    if known.replaced > MOST_PASSING_MESSAGES or known.shared == len(entries):
        return sent, None
    starts = [round_.entries[0].position for round_ in rounds_of(entries[max(sent.depth, history.start) :])]
    end = max((start for start in starts if start <= len(entries) - known.replaced), default=0)
    reserve = tokens_of(entries[end:])
    if end <= history.start or reserve > MOST_PASSING_SHARE * terms.budget:
        return sent, None
    try:
        early = _settle(
            sent, history._replace(entries=entries[:end]), records, terms._replace(stretch=False, reserve=reserve)
        )
    except BudgetError:
        return sent, None  # the whole history may still fit, or will say why not
    return early.sent, early


def _counted(snapshot: Snapshot) -> int:
    """Our count of the request that was handed out."""
    terms = snapshot.terms
    return terms.budget - terms.room + size_of(snapshot.sent.view, terms) if terms else 0
