"""The settings of a `Context`: their checks, the budget that they come to, and their TOML file."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ctxfold import formats, strategies
from ctxfold.errors import CtxfoldError, check_count
from ctxfold.messages import Json
from ctxfold.naming import name_of
from ctxfold.search import Embedder
from ctxfold.summaries import Summaries, Summarizer, from_spec
from ctxfold.tokens import Tokenizer
from ctxfold.tokens.models import Limits, limits

DEFAULT_SHARE = 0.75
_ONLY_IN_CODE = {"tokenizer", "is_user"}
_BESIDE_SETTINGS = {"store", "owner", "conversation", "modules"}


@dataclass(frozen=True)
class Settings:
    """docs/reference.md describes each one."""

    model: str | None = None
    budget: int | float | None = None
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

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | None):
            raise CtxfoldError(f"`model` must be a name, not {self.model!r}.")
        if not (isinstance(self.budget, float) and 0 < self.budget <= 1):
            check_count("`budget`", self.budget, ", or a share of the window such as 0.5")
        for name in ("window", "keep_rounds", "trigger_rounds"):
            check_count(f"`{name}`", getattr(self, name))
        for cap in self._caps.values():
            check_count("`max_tool_tokens`", cap, ", or a table of them by tool")
        if self.trigger_rounds and (self.keep_rounds or 0) >= self.trigger_rounds:
            raise CtxfoldError("`keep_rounds` must be less than `trigger_rounds`, or every step would fold.")
        if self.compaction not in ("ctxfold", "provider"):
            raise CtxfoldError(f'`compaction` must be "ctxfold" or "provider", not {self.compaction!r}.')
        if not (self.is_user is None or callable(self.is_user)):
            raise CtxfoldError("`is_user` must be a function of one message.")
        if self.format is not None:
            formats.named(str(self.format))
        _ = self.fingerprint  # resolves the strategy and the summariser, which check themselves
        if self.model:
            self.budget_for(self.model)

    @cached_property
    def chain(self) -> strategies.Chain:
        return strategies.resolve(self.strategy, self.preset)

    @cached_property
    def brings_back_turns(self) -> bool:
        """The classic strategies do just what their names say."""
        return any(isinstance(step, strategies.StepLog | strategies.KeyFacts) for step in self.chain.steps)

    @cached_property
    def summaries(self) -> Summaries | None:
        return None if self.summarizer is None else Summaries.of(self.summarizer)

    @cached_property
    def rounds_to_keep(self) -> int | None:
        return self.keep_rounds or (strategies.preset_settings(self.preset)["keep_rounds"] if self.preset else None)

    @property
    def rounds_after_trigger(self) -> int | None:
        """The replies that a fold leaves when it was asked for, and not forced by the budget."""
        if self.keep_rounds or not self.trigger_rounds:
            return self.rounds_to_keep
        return max(min(self.rounds_to_keep or self.trigger_rounds, self.trigger_rounds // 2), 1)

    @cached_property
    def fingerprint(self) -> str:
        """A stored view is replayed only under the settings that made it."""
        hooks = name_of(self.tokenizer), name_of(self.is_user)
        rounds = self.rounds_to_keep, self.trigger_rounds
        caps = sorted(map(repr, self._caps.items()))
        return repr((self.budget, self.window, self.chain, self.summaries, rounds, caps, hooks, self.compaction))

    def cap_for(self, tool: str) -> int | None:
        return None if tool.startswith("ctxfold_") else self._caps.get(tool, self._caps.get("*"))

    def budget_for(self, model: str, max_output: int = 0) -> int:
        if isinstance(self.budget, int) and not self.window:
            return self.budget
        known = self._limits(model)
        if known is None:
            subject = f"The context window of {model!r} is not known" if model else "No model is named"
            raise CtxfoldError(f"{subject}. Give `budget` in tokens, or the model's `window`.")
        wanted = self.budget if isinstance(self.budget, int) else int(known.window * (self.budget or DEFAULT_SHARE))
        return min(wanted, self.most_input(model, max_output) or wanted)

    def most_input(self, model: str, max_output: int) -> int | None:
        """What the model can take beside the requested output, if its window is known."""
        known = self._limits(model)
        if known and max_output >= known.window:
            raise CtxfoldError(
                f"The request reserves {max_output:,} tokens for output, which leaves no room for input in a "
                f"window of {known.window:,}. Lower its maximum output."
            )
        return known and min(known.max_input, known.window - max_output)

    def _limits(self, model: str) -> Limits | None:
        return Limits(self.window, self.window) if self.window else limits(model) if model else None

    @property
    def _caps(self) -> Mapping[str, int]:
        caps = self.max_tool_tokens
        return caps if isinstance(caps, Mapping) else {} if caps is None else {"*": caps}


def read_settings(path: str | os.PathLike[str], without: Collection[str] = ()) -> dict[str, Any]:
    """The arguments for `Context` that a TOML file holds, but for `without`. Its paths are relative to the file."""
    import tomllib

    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CtxfoldError(f"Cannot read the settings in {path}: {error}") from None
    known = ({field.name for field in fields(Settings)} - _ONLY_IN_CODE) | _BESIDE_SETTINGS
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
