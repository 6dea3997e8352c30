"""The result of a fit: the request to send, and all that can be asked of its history."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_lowercase
from typing import Any

from ctxfold import formats
from ctxfold.archive import Scope
from ctxfold.conversation.cache import Branch, Snapshot
from ctxfold.conversation.conversation import Conversation
from ctxfold.conversation.recall import RECALL, RecallTool, locate, recall
from ctxfold.entries import TAGS, Entry, tokens_of
from ctxfold.errors import BudgetError, CtxfoldError
from ctxfold.fold.ahead import read_ahead
from ctxfold.fold.report import Report
from ctxfold.formats import Format
from ctxfold.messages import Json, Request
from ctxfold.search import HistoryIndex, Hit
from ctxfold.state import tools as note_tools
from ctxfold.state.facts import Fact, key_facts
from ctxfold.state.notes import Notes
from ctxfold.tokens.overflow import Overflow, is_binding_error, read_overflow

PAGE_SHARE = 0.25  # of the room: the most that one recall brings back
PAGE_TOKENS = 60, 2_000, 8_000  # the least, the size before any fit, and the most
NO_CONVERSATION = "There is no conversation yet."


def tool_definitions(api: Format, kinds: tuple[str, ...], conversation: Conversation) -> list[Json]:
    modules = conversation.program().modules if "modules" in kinds else None
    offered = [RECALL if kind == "recall" else note_tools.tools_for([kind], modules)[0] for kind in kinds or ["recall"]]
    return [formats.plain(api.tool(tool)) for tool in offered]


class BranchReader:
    """One history, and all that can be asked of it. It is empty once that is forgotten."""

    def __init__(self, conversation: Conversation, branch: Branch) -> None:
        self._conversation = conversation
        self._branch = branch

    @property
    def scope(self) -> Scope:
        return self._branch.scope

    @property
    def is_forgotten(self) -> bool:
        return self._branch.snapshot is None

    @property
    def last_report(self) -> Report | None:
        return last.report if (last := self._branch.snapshot) else None

    @property
    def notes(self) -> Notes:
        """Anchors, tasks and modules as the next view will have them."""
        if not (last := self._branch.snapshot):
            return Notes()
        changes, _ = self._conversation.program().since(last.sent.change_heads)
        return last.sent.notes.after([*last.pending, *changes], self._entries)

    @property
    def tip(self) -> bytes:
        """The key of the history's last message."""
        return entries[-1].key if (entries := self._entries) else b""

    @property
    def root(self) -> bytes:
        """The key of its first message after the system prompt."""
        return next((entry.key for entry in self._entries if not entry.is_preamble), b"")

    @property
    def length(self) -> int:
        return len(self._entries)

    def continues(self, earlier: BranchReader) -> bool:
        length = earlier.length
        return not length or [entry.key for entry in self._entries[length - 1 : length]] == [earlier.tip]

    def recall(self, ref: int | str) -> str:
        return recall(self._entries, ref)

    def original(self, ref: int | str) -> Json:
        message: Json = formats.plain(locate(self._entries, ref)[0].message.raw)
        return message

    def history(self) -> list[Json]:
        return [formats.plain(entry.message.raw) for entry in self._entries]

    def search(self, query: str, limit: int = 5) -> list[Hit]:
        if not isinstance(query, str) or not isinstance(limit, int) or limit < 1:
            raise CtxfoldError("`search` takes a text and a positive `limit`.")
        last = self._branch.snapshot
        return last.workspace.passages.search(last.reading.history.entries, query, limit) if last else []

    def key_facts(self) -> list[Fact]:
        return key_facts(self._entries)

    def run_tool(self, name: str, arguments: Any) -> str:
        if not (last := self._branch.snapshot):
            return NO_CONVERSATION
        if name == RECALL.name:
            count = last.reading.history.factory.counter.text
            return RecallTool(self._entries, self.search, count, _page_tokens(last.report)).run(arguments)
        result, change = note_tools.run(self.notes, name, arguments, self._conversation.program().modules)
        if change:
            self._conversation.note(self._branch, change)
        return result

    def recall_with(self, earlier: Sequence[Sequence[Json]], arguments: Any) -> str:
        """The recall tool over this history and those that it replaced, whose refs begin with a letter: #a12."""
        if not (last := self._branch.snapshot) or not earlier:
            return self.run_tool(RECALL.name, arguments)
        factory, start = last.reading.history.factory, last.reading.history.start
        entries: list[Entry] = []
        for letter, messages in zip(ascii_lowercase, earlier, strict=False):
            placed = self._entries[:start]
            for message in messages:
                placed.append(factory.place(factory.read(message), placed, b""))
            entries += [entry._replace(ref=letter + entry.ref) for entry in placed[start:]]
        entries = [entry._replace(position=at) for at, entry in enumerate([*entries, *self._entries])]
        search = partial(HistoryIndex().search, entries)
        return RecallTool(entries, search, factory.counter.text, _page_tokens(last.report)).run(arguments)

    def observe(self, usage: Any) -> None:
        if store := self.observe_in_memory(usage):
            store()

    def observe_in_memory(self, usage: Any) -> Callable[[], None] | None:
        """For the relay, as it never waits. The rest of `observe` is left to the function that it returns."""
        last = self._branch.snapshot
        return self._conversation.observe(self._branch, last, formats.read_usage(usage)) if last else None

    @property
    def _entries(self) -> list[Entry]:
        return last.reading.history.entries if (last := self._branch.snapshot) else []


class Fit(BranchReader):
    """`request` is the body to send, and `messages` the list in it."""

    def __init__(self, conversation: Conversation, request: Request, branch: Branch, is_list: bool = False) -> None:
        super().__init__(conversation, branch)
        self._request, self._is_list = request, is_list
        snapshot = self._snapshot()
        assert snapshot.report
        self.report: Report = snapshot.report
        self.format = snapshot.reading.history.factory.format
        self.messages = _outgoing(snapshot, request)

    @property
    def request(self) -> Json:
        body = self.format.pack(self._request, self.messages)
        if self._conversation.settings.compaction == "provider":
            return self.format.with_compaction(body, self.report.budget)
        return body

    @property
    def result(self) -> Any:
        """The list or the body, whichever the caller gave."""
        return self.messages if self._is_list else self.request

    @property
    def view(self) -> Sequence[Entry]:
        """The messages to send, after the system prompt."""
        return self._snapshot().sent.view.entries

    @property
    def originals(self) -> Sequence[Entry]:
        return self._entries

    def tokens_without(self, count: int) -> int:
        """The whole history's tokens, less those of its first messages after the system prompt."""
        history, report = self._snapshot().reading.history, self.report
        if not count:
            return report.history_tokens
        counted = report.breakdown["system"] + report.breakdown["tools"] + tokens_of(history.entries[history.start :])
        left_out = tokens_of(history.entries[history.start : history.start + count])
        return round(report.history_tokens * (1 - left_out / counted))

    def keep(self) -> None:
        """Store the originals now, whether or not any is folded."""
        last = self._snapshot()
        if last.sent.saved.length < len(last.reading.history.entries):
            self._conversation.cache.update(self._branch, sent=last.records.keep(last.reading.history, last.sent, True))

    def read_ahead(self) -> None:
        """Do some of the next fold's work now. It is safe beside a later fit."""
        if (last := self._branch.snapshot) and last.terms:
            read_ahead(last.sent, last.reading.history, last.terms)

    def tools(self, *kinds: str) -> list[Any]:
        return tool_definitions(self.format, kinds, self._conversation)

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
        branch = self._conversation.again(self._branch, self._snapshot(), overflow, **wishes)
        return Fit(self._conversation, self._request, branch, self._is_list)

    def _snapshot(self) -> Snapshot:
        if not (snapshot := self._branch.snapshot):
            raise CtxfoldError("This conversation has been forgotten.")
        return snapshot


def _page_tokens(report: Report | None) -> int:
    least, usual, most = PAGE_TOKENS
    if not report:
        return usual
    room = report.budget - sum(report.breakdown[name] for name in ("system", "tools", "task", "anchors"))
    return max(least, min(int(room * PAGE_SHARE), most))


def _outgoing(snapshot: Snapshot, request: Request) -> list[Any]:
    """The view in the caller's format, made of the caller's own objects wherever it has them."""
    given, view, reading = request.messages, snapshot.sent.view, snapshot.reading
    alias, start, api = reading.alias, reading.history.start, reading.history.factory.format
    shift = alias.given - alias.history

    # The view mostly ends with a run of the caller's messages, which one slice copies.
    end = view.entries[-1].position + 1 if view.entries else 0
    run = max(min(view.verbatim, end - alias.history), 0)
    messages = list(given[:start])
    for index, entry in enumerate(view.entries[: len(view.entries) - run], start):
        if entry.position >= alias.history and not entry.edited:
            messages.append(given[entry.position + shift])
        elif index < alias.given and reading.listed[index].digest == entry.digest:
            messages.append(given[index])
        else:
            messages.append(formats.plain(api.write(entry.message) if entry.is_original else entry.message.raw))
    messages += given[end - run + shift : end + shift]
    if reading.has_tags:
        messages = [_untagged(each) for each in messages]
    fold = snapshot.sent.fold
    ends = [end + start for end in dict.fromkeys([*fold.settled, fold.log_end]) if end >= 0]
    return api.carry_markers(request, messages, ends)


def _untagged(message: Any) -> Any:
    fields = message if isinstance(message, dict) else formats.plain(message)
    return message if TAGS.isdisjoint(fields) else {key: value for key, value in fields.items() if key not in TAGS}
