"""The object that users hold."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack, cast
from weakref import WeakValueDictionary

from ctxfold import formats
from ctxfold.archive import Archive, Scope, open_archive
from ctxfold.conversation.cache import Cache
from ctxfold.conversation.changes import ChangeLog
from ctxfold.conversation.conversation import Conversation
from ctxfold.conversation.fit import NO_CONVERSATION, BranchReader, Fit, tool_definitions
from ctxfold.conversation.last import LastFits
from ctxfold.conversation.reading import Given
from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.fold.report import Report
from ctxfold.messages import Json
from ctxfold.search import Hit
from ctxfold.settings import Budget, ContextSettings, FoldSettings, HandleSettings, Settings, read_settings
from ctxfold.state.changes import Change
from ctxfold.state.editors import Anchors, Modules, Tasks
from ctxfold.state.facts import Fact
from ctxfold.state.modules import ModuleLibrary, ModuleSource
from ctxfold.state.notes import Notes
from ctxfold.threads import run_off_loop

ToolKind = Literal["recall", "anchors", "tasks", "modules"]
_T = TypeVar("_T")


class Context:
    """Keeps conversations inside a token budget. One instance serves any number of them, from any thread.

    docs/reference.md describes the settings.
    """

    def __init__(
        self,
        model: str | None = None,
        budget: Budget = "auto",
        *,
        store: str | os.PathLike[str] | None = None,
        owner: str = "",
        conversation: str | None = None,
        modules: ModuleSource = None,
        **settings: Unpack[FoldSettings],
    ) -> None:
        if unknown := settings.keys() - FoldSettings.__optional_keys__:
            raise TypeError(f"Context() got an unexpected keyword argument {min(unknown)!r}")
        checked = Settings(model, budget, **settings)
        scope = _scope(owner, conversation)
        self.archive: Archive = open_archive(store)
        self._logs: WeakValueDictionary[object, ChangeLog] = WeakValueDictionary()
        self._last = LastFits(scope if scope.conversation else None)
        logs = (self._log(scope) if scope.conversation else ChangeLog(),)
        self._conversation = Conversation(checked, scope, logs, self.archive, Cache(), ModuleLibrary.of(modules))
        self.archive.on_expiry = self._conversation.cache.expire

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **overrides: Unpack[ContextSettings]) -> Self:
        """A context with the settings of a TOML file."""
        return cls(**read_settings(path) | dict[str, Any](overrides))

    def open(
        self, owner: str | None = None, conversation: str | None = None, **overrides: Unpack[HandleSettings]
    ) -> Self:
        """A handle on one conversation, with this context's store, settings and pins. It is cheap to make."""
        if unknown := overrides.keys() - HandleSettings.__optional_keys__:
            raise CtxfoldError(f"A handle cannot have its own `{min(unknown)}`.")
        scope = self.scope
        if owner is not None or conversation is not None:
            scope = _scope(scope.owner if owner is None else owner, conversation)
        inherited = [log for log in self._conversation.logs if log.scope is None]
        handle = copy.copy(self)
        handle._last = LastFits(scope if scope.conversation or owner else None)
        handle._conversation = dataclasses.replace(
            self._conversation,
            settings=dataclasses.replace(self.settings, **overrides) if overrides else self.settings,
            scope=scope,
            logs=(*inherited, self._log(scope)),
        )
        return handle

    @property
    def settings(self) -> Settings:
        return self._conversation.settings

    @property
    def scope(self) -> Scope:
        return self._conversation.scope

    def fit(self, messages: Sequence[Any], *, tools: Any = None, system: Any = None) -> list[Any]:
        """The messages to send, in the format given. Pass the whole history, or the last view plus what is new."""
        finish = self._last.begin()
        finish(fit := self._prepare_list(messages, tools, system))
        return fit.messages

    def fit_request(self, request: Mapping[str, Any]) -> Json:
        """The body to send, for a whole request of any supported API."""
        finish = self._last.begin()
        finish(fit := self.prepare(request))
        return fit.request

    def prepare(self, request: Mapping[str, Any], *, stretch: bool = False) -> Fit:
        """`fit_request` for servers: the result holds its own conversation, and nothing depends on the thread.

        With `stretch`, a budget that cannot be met gives the smallest view that the model's window allows.
        """
        body = cast(Json, request)  # to a type checker, an SDK's TypedDict is only a Mapping
        given = Given(formats.listed(body), body, lambda _: body)
        return Fit(self._conversation, *self._conversation.fit(given, stretch))

    async def afit(self, messages: Sequence[Any], *, tools: Any = None, system: Any = None) -> list[Any]:
        finish = self._last.begin()
        finish(fit := await run_off_loop(lambda: self._prepare_list(messages, tools, system)))
        return fit.messages

    async def afit_request(self, request: Mapping[str, Any]) -> Json:
        finish = self._last.begin()
        finish(fit := await self.aprepare(request))
        return fit.request

    async def aprepare(self, request: Mapping[str, Any], *, stretch: bool = False) -> Fit:
        return await run_off_loop(lambda: self.prepare(request, stretch=stretch))

    def adopt(self, fit: Fit) -> Fit:
        """Make a prepared fit the calling thread's or task's last one, to which `recall` and the like refer."""
        self._last.begin()(fit)
        return fit

    def expect_fit(self) -> Callable[[Fit | None], None]:
        """For the relay: the caller's last fit is from now on whichever is given to the returned function."""
        return self._last.begin()

    def fold(self) -> Any:
        """Fold the last fit now, although it fits. Returns what that call returned, folded."""
        return self.adopt(self._required(self._last_fit()).fold()).result

    def refit(self, error: Any) -> Any:
        """The last fit again, after the provider refused it as too long. Raises `error` if that cannot help."""
        if not (fit := self._required(self._last_fit()).refit(error)):
            raise error if isinstance(error, Exception) else CtxfoldError(f"No other view would help: {error}")
        return self.adopt(fit).result

    def observe(self, usage: Any) -> None:
        """Anchor later counts on the usage that the provider reported for the last view."""
        self._required(self._last_fit() or self._reader()).observe(usage)

    @property
    def report(self) -> Report | Any:
        """What the last fit did, and where the tokens are.

        None before the first. The type leaves that out, so that a caller who has just fitted need not check.
        """
        reader = self._last_fit() or self._reader()
        return reader.last_report if reader else None

    def recall(self, ref: int | str) -> str:
        """The full text of an original."""
        return self._required(self._reader()).recall(ref)

    def original(self, ref: int | str) -> Json:
        """An original as it was given, media included."""
        return self._required(self._reader()).original(ref)

    def history(self) -> list[Json]:
        """All the originals."""
        reader = self._reader()
        return reader.history() if reader else []

    def search(self, query: str, limit: int = 5) -> list[Hit]:
        reader = self._reader()
        return reader.search(query, limit) if reader else []

    def key_facts(self) -> list[Fact]:
        """The ids, numbers, URLs and paths so far, each with the line that gives its meaning."""
        reader = self._reader()
        return reader.key_facts() if reader else []

    def tools(self, *kinds: ToolKind, format: str | None = None) -> list[Any]:
        """Definitions to add to a request's tools: "recall" (the default), "anchors", "tasks" and "modules"."""
        if name := format or self.settings.format:
            api = formats.named(name)
        else:
            api = last.format if (last := self._last_fit()) else formats.detect({}, [], self.settings.model or "")
        return tool_definitions(api, kinds, self._conversation)

    def run_tool(self, name: str, arguments: Any) -> str:
        """The result of the model's call to one of `tools`. A wrong call gets advice, not an exception."""
        reader = self._reader()
        return reader.run_tool(name, arguments) if reader else NO_CONVERSATION

    def pin(self, text: str, name: str = "") -> None:
        """Keep `text` in every view, word for word."""
        self.anchors.pin(text, name)

    def unpin(self, name: str) -> None:
        self.anchors.unpin(name)

    @property
    def anchors(self) -> Anchors:
        return Anchors(self._notes, self._change)

    @property
    def tasks(self) -> Tasks:
        return Tasks(self._notes, self._change)

    @property
    def modules(self) -> Modules:
        own = self._conversation
        return Modules(self._notes, self._change, lambda: own.program().modules, own.logs[-1].define)

    def forget(self, owner: str | None = None, conversation: str | None = None) -> None:
        """Erase all that is stored for an owner, or for one conversation. By default, what this handle names."""
        if conversation == "":
            raise CtxfoldError("Name the conversation to forget, or leave it out to forget all of the owner's.")
        if owner is None:
            owner, conversation = self.scope.owner, conversation or self.scope.conversation or None
            if not (owner or conversation):
                raise CtxfoldError(
                    "Say what to forget with `owner=` or `conversation=`. "
                    'Every program that names no owner shares the default one, which is `owner=""`.'
                )
        _scope(owner, conversation)
        try:
            self.archive.forget(owner, conversation)
        finally:
            self._conversation.cache.forget(owner, conversation)
            for log in list(self._logs.values()):
                if (scope := log.scope) and scope.owner == owner and conversation in (None, scope.conversation):
                    log.clear()

    def close(self) -> None:
        """Close the store, which this context shares with its handles."""
        self.archive.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prepare_list(self, messages: Sequence[Any], tools: Any, system: Any) -> Fit:
        if not isinstance(messages, list | tuple):
            advice = " For a whole request, use `fit_request`." if isinstance(messages, dict) else ""
            raise FormatError(f"`fit` takes a list of messages, not {type(messages).__name__}.{advice}")
        given = Given(messages, {"tools": tools, "system": system}, lambda api: api.body(messages, system, tools))
        return Fit(self._conversation, *self._conversation.fit(given, stretch=False), is_list=True)

    def _log(self, scope: Scope) -> ChangeLog:
        """Handles on one named conversation share a log."""
        return self._logs.setdefault(scope if scope.conversation else object(), ChangeLog(scope, self.archive))

    def _last_fit(self) -> Fit | None:
        fit = self._last.get()
        return fit if fit and not fit.is_forgotten else None

    def _reader(self) -> BranchReader | None:
        """A named conversation is looked up each time, since another process may have continued or erased it."""
        if not self.scope.conversation:
            return self._last_fit()
        branch = self._conversation.resume()
        return BranchReader(self._conversation, branch) if branch else None

    def _required(self, conversation: _T | None) -> _T:
        if conversation is None:
            if name := self.scope.conversation:
                raise CtxfoldError(f"Nothing is known of the conversation {name!r}. Call `fit` first.")
            raise CtxfoldError(
                "This thread or task has no conversation. Call `fit` in it first, "
                "or use a handle that any of them can share: `open(conversation=...)`."
            )
        return conversation

    def _notes(self) -> Notes:
        reader = self._reader()
        return reader.notes if reader else Notes().after(self._conversation.program().since(())[0])

    def _change(self, change: Change) -> None:
        notes = self._notes()
        if notes.apply(change) != notes:
            if change["op"] == "unanchor":
                at = self._reader()
                change = change | (
                    {"made_at": [at.length - 1, at.tip.hex()]} if at and at.length else {"spare_quotes": True}
                )
            self._conversation.logs[-1].append(change)


def _scope(owner: object, conversation: object) -> Scope:
    if not isinstance(owner, str) or not isinstance(conversation, str | None):
        raise CtxfoldError(f"`owner` and `conversation` must be texts, not {owner!r} and {conversation!r}.")
    return Scope(owner, conversation or "")
