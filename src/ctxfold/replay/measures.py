"""One recorded run, played call by call through any context manager.

The replay is open loop: the replies are the recorded ones. It shows what the model could still see and what that
would cost, not what the model would then have done.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctxfold.context import Context
from ctxfold.conversation.fit import Fit
from ctxfold.errors import BudgetError
from ctxfold.messages import Json, Message, Usage
from ctxfold.replay.billing import Bill, Block, Caching, shared_length
from ctxfold.replay.conditions import COUNTING_ERROR
from ctxfold.replay.outcome import Outcome, Step
from ctxfold.replay.recording import Call, Piece, Recording

# A function gets each history in turn and returns the messages to send. It must not change the ones it is given.
Manager = Context | Callable[[list[Any]], Sequence[Any]]

ALWAYS_WHOLE = 400  # tokens: there is no reason to cut a newest message this small
_A_TURN = Message.of_text("user", "?")


def measure(run: Recording | Json, manager: Manager, budget: int | None = None) -> Outcome:
    """Replay a recording or a request body. A `Context` brings its own model and budget; a function needs `budget`."""
    if isinstance(manager, Context):
        run = run if isinstance(run, Recording) else Recording.under(vars(manager.settings), run)
        budget = budget or manager.settings.budget_for(run.counted_as, run.request.max_output)
    elif budget is None:
        raise TypeError("To measure a function, give its budget.")
    player = _Player(run if isinstance(run, Recording) else Recording(run), manager, budget)
    return Outcome(budget, [player.play(number) for number in range(len(player.recording.calls))])


class _Provider:
    """Reads each request as a provider would, at the cost of what differs from the previous one."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.bill = Bill()
        self.view: list[Any] = []
        self.pieces: list[Piece] = []
        self.blocks: list[Block] = []
        self.turn = 0  # the user's last: some providers drop the reasoning before it
        self.start = 0  # the provider reads nothing before this

    def receive(self, view: list[Any], end: int, caching: Caching) -> tuple[int, int]:
        """Returns the number of leading messages that are as before, and of those that also count as before."""
        same = kept = shared_length(view, self.view)
        self.view, pieces = view, self.pieces
        after = next((pieces[at].position for at in reversed(range(same)) if pieces[at].position >= 0), -1)
        pieces[same:] = self.recording.pieces_of(view[same:], after, end)
        unaged = self.turn = min(self.turn, same)
        self.start = self.start if self.start < same else 0
        for index, piece in enumerate(pieces[same:], same):
            if piece.message.role == "user":
                self.turn = index
            elif self.recording.format.starts_afresh(piece.message):
                self.start = index
        for index in range(unaged, self.turn):
            if aged := pieces[index].aged:
                pieces[index], kept = aged, min(kept, index)
        self.blocks[kept:] = [piece.block for piece in pieces[kept:]]
        self.bill.add([self.recording.overhead, *self.blocks[self.start :]], caching)
        return same, kept


class _Player:
    def __init__(self, recording: Recording, manager: Manager, budget: int) -> None:
        self.recording, self.manager, self.budget = recording, manager, budget
        self.sent, self.whole = _Provider(recording), _Provider(recording)
        self.is_sound = False
        self.now = 0.0
        conditions = recording.conditions
        if isinstance(manager, Context) and any(each.time or each.usage for each in conditions.receipts):
            self.manager = manager.open(clock=lambda: self.now, cache_seconds=conditions.lifetime)

    def play(self, number: int) -> Step:
        recording, conditions = self.recording, self.recording.conditions
        call, receipt, caching = recording.calls[number], conditions.receipts[number], conditions.caching[number]
        history, before, self.now = recording.messages[: call.end], len(self.sent.view), conditions.times[number]
        view, fit = self._fit(history)
        same, kept = self.sent.receive(view, call.end, caching)
        self.whole.receive(history, call.end, caching)
        usage, whole, pieces = self.sent.bill.calls[-1], self.whole.bill.calls[-1], self.sent.pieces
        if fit and (receipt.usage or receipt.is_folded):
            fit.observe(usage)  # as the proxy would
        is_whole = self.sent.blocks == self.whole.blocks
        needed = list(call.names) if whole.input > self.budget or not is_whole else []
        shown = "" if is_whole else "\n".join([recording.system_text, *[piece.text for piece in pieces]])
        quotable = "" if is_whole or not call.edited_lines else "\n".join([piece.quotable for piece in pieces])
        return Step(
            call.end,
            kept,
            pieces[kept:],
            usage,
            whole,
            fit.report.folded if fit else same < before,
            needed,
            [name for name in needed if not is_whole and name not in shown],
            len(call.anchors),
            sum(is_whole or anchor in shown for anchor in call.anchors),
            [] if is_whole else self._faults(call, same if same == before and self.is_sound else 0),
            fit.report if fit else None,
            [line for line in call.edited_lines if not is_whole and line not in quotable],
            caching,
            receipt,
            self._is_beyond_window(whole, receipt.usage),
        )

    def _fit(self, history: list[Any]) -> tuple[list[Any], Fit | None]:
        if not isinstance(self.manager, Context):
            return list(self.manager(list(history))), None
        # The last view stands for its history, all of which a context would otherwise check for edits on each call.
        grown = self.sent.view + history[len(self.whole.view) :]
        try:
            fit = self.manager.prepare(self.recording.body_with(grown), stretch=True)
        except BudgetError:
            return history, None  # it counts as over budget
        return fit.messages, fit

    def _is_beyond_window(self, whole: Usage, recorded: Usage | None) -> bool:
        """A log that shows such a request answered knows better than our table of windows."""
        limit = self.recording.most_input
        was_answered = recorded is not None and whole.input <= (1 + COUNTING_ERROR) * recorded.input
        return bool(limit and whole.input > max(limit, self.recording.accepted) and not was_answered)

    def _faults(self, call: Call, checked: int) -> list[str]:
        """`checked` leading messages are known to make a valid request."""
        pieces, newest = self.sent.pieces, self.recording.pieces[call.end - 1]
        unchecked = [piece.message for piece in pieces[checked:]]
        faults = sorted(self.recording.faults([_A_TURN, *unchecked] if checked else unchecked))
        self.is_sound = not faults
        ending = "\n".join([piece.text for piece in pieces[-3:]])
        is_cut = newest.block.tokens <= ALWAYS_WHOLE and newest.text not in ending
        if is_cut or not pieces or pieces[-1].message.role != newest.message.role:
            faults.append("The view does not end with the newest message.")
        return faults
