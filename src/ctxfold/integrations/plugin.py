"""What all plug-ins share: whose run this is, and the fit that the run made last."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar, Unpack

from ctxfold.context import Context
from ctxfold.conversation.fit import Fit
from ctxfold.conversation.recall import RECALL
from ctxfold.errors import CtxfoldError
from ctxfold.formats import FORMATS
from ctxfold.messages import Json, Usage
from ctxfold.settings import SharedSettings
from ctxfold.threads import run_off_loop
from ctxfold.tokens.overflow import Overflow, read_overflow

MOST_REFITS = 3  # of one request
_MOST_TOOLS = {api.most_tools for format in FORMATS.values() if (api := format.replies())}

Name = str | Callable[[Any], object] | None  # a text, or a function of the framework's run context
_T = TypeVar("_T")


class PluginSettings(SharedSettings, total=False):
    owner: Name
    conversation: Name
    on_fit: Callable[[Fit], object] | None
    recall: bool


class Plugin:
    """Holds nothing of any one run, so it can serve them all."""

    def __init__(
        self,
        api: str,
        context: Context | None,
        *,
        owner: Name = None,
        conversation: Name = None,
        on_fit: Callable[[Fit], object] | None = None,
        recall: bool = True,
        **settings: Unpack[SharedSettings],
    ) -> None:
        if not isinstance(context, Context | None):
            raise CtxfoldError(f"Give a Context, or its settings by name (budget=16_000), not {context!r}.")
        if context and settings:
            raise CtxfoldError(
                f"Give a Context or its settings, not both: put `{next(iter(settings))}` in the Context."
            )
        self.context = context or Context(**settings)
        if self.context.settings.compaction == "provider":
            raise CtxfoldError('A plug-in cannot ask for compaction="provider". Use `wrap` on the SDK client for that.')
        self._names = owner, conversation
        self._on_fit, self._recall = on_fit, recall
        self._handle = self.context.open(*self.context.scope, format=api)

    def offers_recall(self, other_tools: int) -> bool:
        """Not beside as many tools as an API takes. Which API the framework will use is not known."""
        return self._recall and other_tools not in _MOST_TOOLS

    def run(self, source: Any, owner: object = None, conversation: object = None) -> Run:
        """`owner` and `conversation` are the framework's own. Those of the plug-in and of its Context come first."""
        names = [
            (ours or theirs) if given is None else given(source) if callable(given) else given
            for given, ours, theirs in zip(self._names, self.context.scope, (owner, conversation), strict=True)
        ]
        return Run(self._handle.open(*["" if name is None else str(name) for name in names]), self._on_fit)


class Run:
    """One agent at work in one conversation."""

    fit: Fit

    def __init__(self, handle: Context, on_fit: Callable[[Fit], object] | None) -> None:
        self._handle = handle
        self._on_fit = on_fit
        self._refits = 0

    def prepare(self, body: Json) -> None:
        self._keep(self._handle.prepare(body), refits=0)

    async def aprepare(self, body: Json) -> None:
        self._keep(await self._handle.aprepare(body), refits=0)

    def refit(self, error: Exception, is_overflow: bool = False) -> bool:
        """Whether there is a new `fit` that may escape this error. `is_overflow` is the framework's verdict on it."""
        cause = (read_overflow(error) or Overflow()) if is_overflow else error
        fit = self.fit.refit(cause) if self._refits < MOST_REFITS else None
        if fit:
            self._keep(fit, self._refits + 1)
        return fit is not None

    async def arefit(self, error: Exception, is_overflow: bool = False) -> bool:
        return await run_off_loop(lambda: self.refit(error, is_overflow))

    def observe(self, prompt_tokens: int) -> None:
        if prompt_tokens:
            self.fit.observe(Usage(prompt_tokens))

    async def aobserve(self, prompt_tokens: int) -> None:
        await run_off_loop(lambda: self.observe(prompt_tokens))

    def recall(self, arguments: Any) -> str:
        # A run that resumes at the call has fitted nothing yet, but the store has its conversation.
        return getattr(self, "fit", self._handle).run_tool(RECALL.name, arguments)

    def _keep(self, fit: Fit, refits: int) -> None:
        self.fit, self._refits = fit, refits
        if self._on_fit:
            self._on_fit(fit)


class Beside(Generic[_T]):
    """Values that last as long as some object of the framework's. Those are seldom hashable, so identity counts."""

    def __init__(self) -> None:
        self._values: dict[int, tuple[weakref.ref[Any], _T]] = {}

    def get(self, holder: object) -> _T | None:
        found = self._values.get(id(holder))
        return found[1] if found else None

    def put(self, holder: object, value: _T) -> _T:
        values, key = self._values, id(holder)
        values[key] = weakref.ref(holder, lambda _: values.pop(key, None)), value
        return value

    def made(self, holder: object, make: Callable[[], _T]) -> _T:
        found = self.get(holder)
        return self.put(holder, make()) if found is None else found


def functions(tools: Iterable[tuple[str, str | None, Any]]) -> list[Json]:
    """Chat tools, from their names, descriptions and schemas."""
    return [
        {"type": "function", "function": {"name": name, "description": description or "", "parameters": schema}}
        for name, description, schema in tools
    ]
