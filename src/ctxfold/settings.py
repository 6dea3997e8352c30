"""The settings of a `Context`: their checks, the policy that they come to, and their TOML file."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict

from ctxfold import formats, strategies
from ctxfold.errors import CtxfoldError, check_count
from ctxfold.fold.terms import Policy
from ctxfold.fold.trigger import AfterReplies, Trigger
from ctxfold.messages import Json
from ctxfold.search import Embedder
from ctxfold.state.modules import ModuleSource
from ctxfold.summaries import Summaries, Summarizer, from_spec
from ctxfold.tokens import Tokenizer
from ctxfold.tokens.models import budget_for

_ONLY_IN_CODE = {"tokenizer", "is_user", "trigger", "clock"}

Budget = int | float | Literal["auto"] | None
Preset = Literal["coding", "research", "chat", "support"]


class FoldSettings(TypedDict, total=False):
    """`Settings` as keywords that a type checker knows, but for the two that may be given by position."""

    strategy: strategies.StrategySpec
    preset: Preset | None
    summarizer: Summarizer | Summaries | None
    format: str | None
    tokenizer: Tokenizer | None
    window: int | None
    keep_rounds: int | None
    trigger_rounds: int | None
    max_tool_tokens: int | Mapping[str, int] | None
    is_user: Callable[[Json], bool | None] | None
    embedder: Embedder | None
    compaction: Literal["ctxfold", "provider"]
    keep_tools: Collection[str]
    trigger: Trigger | None
    clock: Callable[[], float]
    cache_seconds: float | None
    related_turns: bool


class HandleSettings(FoldSettings, total=False):
    """What a handle may have of its own."""

    model: str | None
    budget: Budget


class SharedSettings(HandleSettings, total=False):
    """All that does not say whose conversation it is."""

    store: str | os.PathLike[str] | None
    modules: ModuleSource


class ContextSettings(SharedSettings, total=False):
    """Every argument of `Context`."""

    owner: str
    conversation: str | None


@dataclass(frozen=True)
class Settings:
    """docs/reference.md describes each one."""

    model: str | None = None
    budget: Budget = "auto"
    strategy: strategies.StrategySpec = None
    preset: str | None = None
    summarizer: Summarizer | Summaries | None = None
    format: str | None = None
    tokenizer: Tokenizer | None = None
    window: int | None = None
    keep_rounds: int | None = None
    trigger_rounds: int | None = None
    max_tool_tokens: int | Mapping[str, int] | None = None
    is_user: Callable[[Json], bool | None] | None = None
    embedder: Embedder | None = None
    compaction: Literal["ctxfold", "provider"] = "ctxfold"
    keep_tools: Collection[str] = ()
    trigger: Trigger | None = None
    clock: Callable[[], float] = time.time
    cache_seconds: float | None = None
    related_turns: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | None):
            raise CtxfoldError(f"`model` must be a name, not {self.model!r}.")
        if not (isinstance(self.budget, float) and 0 < self.budget <= 1):
            check_count("`budget`", self.ceiling, ', a share of the window such as 0.5, or "auto"')
        if (seconds := self.cache_seconds) is not None and not (type(seconds) in (int, float) and seconds > 0):
            raise CtxfoldError(f"`cache_seconds` must be a positive number, not {seconds!r}.")
        if not isinstance(self.related_turns, bool):
            raise CtxfoldError(f"`related_turns` must be true or false, not {self.related_turns!r}.")
        for name in ("window", "keep_rounds", "trigger_rounds"):
            check_count(f"`{name}`", getattr(self, name))
        for cap in self.caps.values():
            check_count("`max_tool_tokens`", cap, ", or a table of them by tool")
        if self.trigger_rounds and (self.keep_rounds or 0) >= self.trigger_rounds:
            raise CtxfoldError("`keep_rounds` must be less than `trigger_rounds`, or every step would fold.")
        if self.compaction not in ("ctxfold", "provider"):
            raise CtxfoldError(f'`compaction` must be "ctxfold" or "provider", not {self.compaction!r}.')
        if not (self.is_user is None or callable(self.is_user)):
            raise CtxfoldError("`is_user` must be a function of one message.")
        if not (self.trigger is None or callable(self.trigger)):
            raise CtxfoldError("`trigger` must be a function that takes a Moment, and says whether to fold.")
        tools = self.keep_tools
        if not isinstance(tools, list | tuple | set | frozenset) or not all(isinstance(name, str) for name in tools):
            raise CtxfoldError(f"`keep_tools` must be a list of tools' names, not {tools!r}.")
        if not callable(self.clock):
            raise CtxfoldError("`clock` must be a function that gives seconds.")
        if self.format is not None:
            formats.named(str(self.format))
        _ = self.policy  # resolves the strategy and the summariser, which check themselves
        if self.model:
            self.budget_for(self.model)

    def budget_for(self, model: str, max_output: int = 0) -> int:
        return budget_for(model, self.ceiling, self.window, max_output)

    @property
    def ceiling(self) -> int | float | None:
        """The budget that was given, if one was."""
        return None if self.budget == "auto" else self.budget

    @cached_property
    def chain(self) -> strategies.Chain:
        return strategies.resolve(self.strategy, self.preset)

    @cached_property
    def summaries(self) -> Summaries | None:
        return None if self.summarizer is None else Summaries.of(self.summarizer)

    @cached_property
    def policy(self) -> Policy:
        keep = self.rounds_to_keep
        rounds, summaries = self.trigger_rounds, self.summaries
        return Policy(
            self.chain,
            triggers=tuple(filter(None, [self.trigger, AfterReplies(rounds) if rounds else None])),
            # The step log knows better than a preset what is worth its room.
            keep_rounds=self.keep_rounds if self.strategy is None else keep,
            keep_when_asked=max(min(keep or rounds, rounds // 2), 1) if rounds and not self.keep_rounds else keep,
            cap_for=self._cap_for if self.caps else None,
            summarize=summaries.write if summaries else None,
            condense=summaries.condense if summaries else None,
            embedder=self.embedder,
            keep_tools=frozenset(self.keep_tools),
            window=self.window,
            by_provider=self.compaction == "provider",
            # A summary has a price of its own. Whether a user's strategy folds early shows only when it runs.
            is_thrifty=not (summaries or isinstance(self.chain.steps[-1], strategies.LOSSY)),
            is_auto=self.ceiling is None,
            related_turns=self.related_turns,
            read_ahead=getattr(self.chain.steps[-1], "read_ahead", None),
        )

    @property
    def rounds_to_keep(self) -> int | None:
        return self.keep_rounds or (strategies.preset_settings(self.preset)["keep_rounds"] if self.preset else None)

    @property
    def caps(self) -> Mapping[str, int]:
        caps = self.max_tool_tokens
        return caps if isinstance(caps, Mapping) else {} if caps is None else {"*": caps}

    def _cap_for(self, tool: str) -> int | None:
        return None if tool.startswith("ctxfold_") else self.caps.get(tool, self.caps.get("*"))


def read_settings(path: str | os.PathLike[str], without: Collection[str] = ()) -> dict[str, Any]:
    """The arguments for `Context` that a TOML file holds, but for `without`. Its paths are relative to the file."""
    import tomllib

    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CtxfoldError(f"Cannot read the settings in {path}: {error}") from None
    known = ContextSettings.__optional_keys__ - _ONLY_IN_CODE
    if unknown := sorted(table.keys() - known):
        raise CtxfoldError(f"{path} has no setting `{unknown[0]}`. Choose from {', '.join(sorted(known))}.")
    for name in ("model", "owner", "conversation", "embedder"):
        if not isinstance(table.get(name, ""), str):
            raise CtxfoldError(f"`{name}` in {path} must be a text in quotes.")
    table = {name: value for name, value in table.items() if name not in without}

    def beside(name: str) -> Path:
        return Path(path).parent / os.path.expanduser(name)

    for name in ("store", "modules"):
        if isinstance(value := table.get(name), str) and value != ":memory:" and "://" not in value:
            table[name] = beside(value)
    if "embedder" in table:
        from ctxfold.search import LocalEmbedder

        table["embedder"] = LocalEmbedder(table["embedder"])
    if spec := table.get("summarizer"):
        options = dict(spec) if isinstance(spec, dict) else {"model": spec}
        if isinstance(options.get("guideline"), str):
            options["guideline"] = beside(options["guideline"])
        try:
            table["summarizer"] = from_spec(str(options.pop("model", "")), **options)
        except TypeError as error:
            raise CtxfoldError(f"The [summarizer] table in {path} is wrong: {error}") from None
    return table
