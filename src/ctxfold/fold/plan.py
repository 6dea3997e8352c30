"""The next view: append the new messages, add what was asked for, and fold if that is due.

Nothing here touches the store, or changes an argument.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxfold.clients import LONGEST_STUB
from ctxfold.entries import Entry, tokens_of
from ctxfold.errors import BudgetError
from ctxfold.fold.arrival import capped, is_mid_reply, with_stubs_answered, with_update, without_bound_reasoning
from ctxfold.fold.fold import Fold, Folded, TooLarge
from ctxfold.fold.related import affordable, related_room, with_related_turns
from ctxfold.fold.report import Report, SummaryReport
from ctxfold.fold.restating import restated
from ctxfold.fold.sent import Sent, View, Watch
from ctxfold.fold.shrinking import QUERY_CHARACTERS, MessageShrinker
from ctxfold.fold.terms import Terms
from ctxfold.fold.thrift import LEAST_SAVING, SHORT_CONVERSATION, Thrift
from ctxfold.fold.tidying import SHORT_RESULT, tidied
from ctxfold.fold.trigger import Moment
from ctxfold.history import History
from ctxfold.messages import Message, Part
from ctxfold.tokens.calibration import Calibration
from ctxfold.tokens.models import most_input

_LOST = "the originals behind this view are not in the store, so its old refs cannot be recalled"
_THRASHING = "The budget forces a fold on most calls, which defeats the prompt cache. Try a budget of {:,} or more."


class Plan(NamedTuple):
    sent: Sent  # what to send
    appended: Sent  # what plain appending gives; the same object if that will do
    folded: Folded | None = None
    condensed: tuple[SummaryReport, ...] = ()

    def report(self, history: History, terms: Terms) -> Report:
        sent, folded, view, overhead = self.sent, self.folded, self.sent.view, terms.budget - terms.room
        task = next((entry.tokens for entry in view.entries if entry.words), 0)
        shares = sent.fold.shares or {"task": min(task, view.tokens), "log": 0, "anchors": 0}
        tokens = sent.calibration.estimate(overhead + size_of(view, terms))
        return Report(
            terms.budget,
            tokens,
            sent.calibration.estimate(overhead + sent.tokens),
            terms.fixed | shares | {"recent": max(size_of(view, terms) - sum(shares.values()), 0)},
            folded=folded is not None,
            folds=sent.folds,
            shrunk=() if view is self.appended.view else self._shrunk(),
            repairs=(folded.repairs if folded else ()) + (_LOST,) * history.has_lost_refs,
            over_budget=tokens > terms.budget,
            summary=folded.summary if folded else None,
            condensed=self.condensed,
            advice=_THRASHING.format(2 * max(terms.budget, tokens)) if sent.watch.forced.bit_count() > 5 else "",
        )

    def _shrunk(self) -> tuple[int | str, ...]:
        sizes = {entry.position: entry.tokens for entry in self.appended.view.entries}
        edited = (entry for entry in self.sent.view.entries if entry.edited and not entry.annotated)
        return tuple(entry.public_ref for entry in edited if entry.tokens < sizes.get(entry.position, 0))


def plan(last: Sent, history: History, terms: Terms) -> Plan:
    watch = last.watch
    if len(history.entries) > last.depth:
        pause = None if watch.at is None else terms.now - watch.at
        watch = watch._replace(at=terms.now, pause=pause, forced=(watch.forced << 1) & 0xFF)
    appended = last.arrived(history, len(history.entries), terms.program.modules)._replace(watch=watch)
    if terms.is_on_server:
        return Plan(appended, appended)
    condensed: list[SummaryReport] = []
    call = _Call(last, history, terms, history.entries[max(last.depth, history.start) :], condensed)
    sent, update = call.noted(call.edited(appended))
    limit = sent.calibration.allowance(terms.budget) - (terms.budget - terms.room) - terms.reserve
    is_asked = bool(sent.view.entries) and (terms.must_fold or call.is_triggered(sent, limit))
    is_due = is_asked or size_of(sent.view, terms) > limit or bool(call.new and sent.fold.unfinished is not None)
    folded = None
    if terms.policy.by_provider:
        sent = call.added(sent, update, limit)
    elif not is_due and call.fits((added := call.added(sent, update, limit)).view, limit):
        folded, watch = call.early(sent, limit)
        if watch is not appended.watch:
            appended, added = appended._replace(watch=watch), added._replace(watch=watch)
        sent = _after(sent, folded, None) if folded else added
    elif folded := call.folded(sent, limit, is_asked):
        sent = sent._replace(watch=watch._replace(forced=watch.forced | (not is_asked)))
        sent = _after(sent, folded, None if is_asked else terms.room - terms.reserve)
    sent = call.tidied(sent) if folded else sent
    if sent is appended or sent == appended:
        return Plan(appended, appended, folded, tuple(condensed))
    return Plan(sent._replace(ledger=call.thrift(appended).booked(sent)), appended, folded, tuple(condensed))


def _after(sent: Sent, folded: Folded, room: int | None) -> Sent:
    unfolded = tokens_of(folded.view.entries[folded.last.log_end + 1 :])
    return sent._replace(
        view=folded.view,
        folds=sent.folds + 1,
        fold=folded.last._replace(room=room),
        ledger=sent.ledger._replace(unfolded=unfolded, carried=0),
        watch=sent.watch._replace(declined=0, due=0),
    )


def size_of(view: View, terms: Terms) -> int:
    """The tokens of a view that the provider will read."""
    return view.tokens - (0 if terms.reads_old_reasoning else view.old_reasoning)


def is_needless(room: int | None, calibration: Calibration, history: History, terms: Terms) -> bool:
    """Whether a fold made in so much room was made for a tighter request, and the whole history fits this one."""
    if room is None or room >= terms.room:
        return False
    whole = terms.budget - terms.room + tokens_of(history.entries[history.start :])
    return whole <= calibration.allowance(terms.budget)


class _Call(NamedTuple):
    last: Sent
    history: History
    terms: Terms
    new: Sequence[Entry]  # the entries that no view has shown yet
    condensed: list[SummaryReport]

    def edited(self, sent: Sent) -> Sent:
        entries: Sequence[Entry] = sent.view.entries
        if self.terms.must_unbind:
            entries = without_bound_reasoning(entries, self.history.factory)
        if self.new and (cap_for := self.terms.policy.cap_for):
            entries = capped(entries, len(self.new), cap_for, self._shrinker())
        if sent.folds and any(_may_be_stub(part) for entry in self.new for part in entry.message.parts):
            entries = with_stubs_answered(entries, self.new[0].position, self.history, self.terms.room // 4)
        return self.tidied(self._showing(sent, entries))

    def tidied(self, sent: Sent) -> Sent:
        if not (sent.fold.folds_early and any(entry.size >= SHORT_RESULT for entry in self.new)):
            return sent
        return self._showing(sent, tidied(sent.view.entries, self.new[0].position, self.history.factory))

    def noted(self, sent: Sent) -> tuple[Sent, str]:
        """With the program's changes, and the note that tells the model of them."""
        entries, program = self.history.entries, self.terms.program
        changes, heads = program.since(sent.change_heads)
        if not sent.view.entries or (changes and is_mid_reply(sent.view.entries)):
            return sent, ""
        notes = sent.notes.after(changes, entries) if changes else sent.notes
        if words := next((entry.words for entry in reversed(self.new) if entry.words), ""):
            notes = notes.woken(words, program.modules)
        update = "" if notes is sent.notes else notes.update_since(sent.notes)
        if changes or update:
            sent = sent.noting(notes, len(entries) - bool(self.new and entries[-1].words))._replace(change_heads=heads)
        if compactions := [
            each.position for each in self.new for part in each.message.parts if part.kind == "compaction"
        ]:
            update = restated(sent, self.history, compactions[-1], self.terms)
        return sent, update

    def is_triggered(self, sent: Sent, limit: int) -> bool:
        last, terms = self.last, self.terms
        if not (self.new and terms.policy.triggers):
            return False
        moment = Moment(
            terms.model,
            tokens=size_of(sent.view, terms),
            room=limit,
            fixed=terms.budget - terms.room,
            new=sent.tokens - last.tokens,
            history_tokens=sent.tokens,
            replies=sent.view.replies,
            folds=sent.folds,
            is_new_request=bool(self.new[-1].words),
            usage=last.usage,
            now=terms.now,
            idle_seconds=sent.watch.pause,
        )
        return any(trigger(moment) for trigger in terms.policy.triggers)

    def early(self, sent: Sent, limit: int) -> tuple[Folded | None, Watch]:
        """A fold that pays, if there is one."""
        policy, watch = self.terms.policy, sent.watch
        is_allowed = sent.fold.folds_early if sent.folds else policy.is_auto and sent.tokens > SHORT_CONVERSATION
        if not (is_allowed and policy.is_thrifty and self.new and sent.ledger.unfolded > LEAST_SAVING):
            return None, watch
        is_warm = (watch.pause or 0) <= watch.lifetime and not self.terms.is_rewritten
        if is_warm and sent.ledger.carried < watch.due and not self.new[-1].words:
            return None, watch
        thrift = self.thrift(sent)
        is_tried = thrift.might_pay(limit) and not is_mid_reply(sent.view.entries)
        if is_tried and (folded := self.folded(sent, limit, False)) and folded.last.folds_early:
            saving = size_of(sent.view, self.terms) - size_of(folded.view, self.terms)
            if thrift.pays(folded.view, folded.last.log_end, saving):
                return folded, watch
        return None, thrift.waiting(is_tried)

    def thrift(self, sent: Sent) -> Thrift:
        requests = sum(bool(entry.words) for entry in self.history.entries) if self.new and self.new[-1].words else 0
        return Thrift(self.last, sent, self.terms, requests)

    def _for_related_turns(self, sent: Sent, limit: int) -> int:
        if not (self.terms.policy.related_turns and (room := related_room(self.history.entries, limit))):
            return 0
        thrift = self.thrift(sent)
        return affordable(room, thrift.savings(limit) / thrift.cache.write, limit)

    def added(self, sent: Sent, update: str, limit: int) -> Sent:
        """With the related turns and the update in its view."""
        entries: Sequence[Entry] = sent.view.entries
        if self.new and self.new[-1].words and sent.fold.related_turns:
            room = self._for_related_turns(sent, limit)
            entries = with_related_turns(entries, self.history, room, self.terms.workspace.passages)
        if update:
            entries = with_update(entries, len(self.new), update, self.history.factory)
        return self._showing(sent, entries)

    def fits(self, view: View, limit: int) -> bool:
        return size_of(view, self.terms) <= limit and view.media_load(self.history.factory) <= 1

    def folded(self, sent: Sent, limit: int, is_asked: bool) -> Folded | None:
        """The fold, unless it would change nothing."""
        history, policy, view = self.history, self.terms.policy, sent.view
        if (since := sent.fold.unfinished) is not None:
            earlier = [entry for entry in view.entries if entry.position < since]
            view = View.of([*earlier, *history.entries[since:]], history.factory)
        fold = Fold(
            _for_strategies(history, sent.subtasks),
            history.start,
            view,
            sent.notes,
            sent.fold.memo or {},
            limit,
            policy.strategy,
            self._shrinker(),
            policy.summarize,
            *self.terms.workspace,
            keep_rounds=policy.keep_when_asked if is_asked else policy.keep_rounds,
            is_asked=is_asked,
            keep_tools=policy.keep_tools,
            settled_end=max(sent.fold.settled, default=-1),
            is_cached=not self.thrift(sent).is_cold,
            related_room=self._for_related_turns(sent, limit),
        )
        folded = self._run(fold, sent.calibration)
        is_same = [entry.digest for entry in folded.view.entries] == [entry.digest for entry in sent.view.entries]
        return None if is_same else folded

    def _run(self, fold: Fold, calibration: Calibration) -> Folded:
        terms = self.terms
        try:
            return fold.run()
        except TooLarge as error:
            breakdown = terms.fixed | error.breakdown
        if terms.stretch:
            fold.limit = fold.unshrunk_size()
            if ceiling := most_input(terms.model, terms.policy.window, terms.max_output) or calibration.ceiling:
                fold.limit = min(fold.limit, calibration.allowance(ceiling) - (terms.budget - terms.room))
            try:
                return fold.run()
            except TooLarge:
                pass
        advice = "Raise the budget, or shorten the largest of these."
        if sum(breakdown.values()) <= terms.budget:
            usable = calibration.allowance(terms.budget)
            advice = f"Only {usable:,} of it are safe to use, since the provider's count may be higher. {advice}"
        raise BudgetError(terms.budget, breakdown, advice)

    def _showing(self, sent: Sent, entries: Sequence[Entry]) -> Sent:
        return sent if entries is sent.view.entries else sent._replace(view=View.of(entries, self.history.factory))

    def _shrinker(self) -> MessageShrinker:
        task = next((entry.words for entry in reversed(self.history.entries) if entry.words), "")[:QUERY_CHARACTERS]
        policy = self.terms.policy
        return MessageShrinker(self.history.factory, task, policy.embedder, policy.condense, self.condensed.append)


def _may_be_stub(part: Part) -> bool:
    return (
        part.kind == "result"
        and len(part.text) <= LONGEST_STUB
        and ("unchanged" in part.text or "already" in part.text)
    )


def _for_strategies(history: History, subtasks: Sequence[tuple[int, str]]) -> list[Entry]:
    """Each entry with the subtask that was running, and without the system prompt: a fold is replayed under any."""
    entries = list(history.entries)
    entries[: history.start] = [entry._replace(message=Message("system", ())) for entry in entries[: history.start]]
    ends = [position for position, _ in subtasks[1:]] + [len(entries)]
    for (start, name), end in zip(subtasks, ends, strict=False):
        entries[start:end] = [each if each.subtask else each._replace(subtask=name) for each in entries[start:end]]
    return entries
