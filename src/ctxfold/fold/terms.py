"""All that a plan depends on, besides the history and what was last sent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ctxfold.fold.draft import Gap, Strategy, Writer
from ctxfold.fold.sent import Program
from ctxfold.fold.shrinking import Condense
from ctxfold.fold.trigger import Trigger
from ctxfold.search import Embedder, HistoryIndex
from ctxfold.tokens.caching import PromptCache


class Policy(NamedTuple):
    """What the settings ask of a fold. `summarize`, `condense` and `embedder` may call a model."""

    strategy: Strategy
    triggers: tuple[Trigger, ...]
    keep_rounds: int | None
    keep_when_asked: int | None  # in a fold that the budget did not force
    cap_for: Callable[[str], int | None] | None
    summarize: Writer | None
    condense: Condense | None
    embedder: Embedder | None
    keep_tools: frozenset[str]
    window: int | None
    by_provider: bool  # the provider compacts, so we never fold
    is_thrifty: bool  # a fold may come early, if that pays
    is_auto: bool  # even the first
    related_turns: bool
    read_ahead: Callable[[Gap], None] | None  # fills the gap's cache for the strategy's writer


class Workspace(NamedTuple):
    """Work that is kept from one fit to the next. It saves time, and never changes a result."""

    passages: HistoryIndex
    scratch: dict[Any, Any]


class Terms(NamedTuple):
    policy: Policy
    program: Program
    workspace: Workspace
    model: str
    max_output: int
    budget: int
    fixed: dict[str, int]  # tokens of the system prompt, and of the tools
    room: int  # what those leave of the budget
    reads_old_reasoning: bool
    is_on_server: bool
    now: float
    # These take time, and few calls need them.
    prompt_cache: Callable[[], PromptCache]
    is_new_model: Callable[[], bool]  # the conversation has just moved to this one
    is_rewritten: bool = False  # the caller's own edits have emptied the cache
    stretch: bool = False  # if the budget cannot be met, make the smallest view that the window allows
    reserve: int = 0  # tokens to leave for messages that will follow
    must_fold: bool = False
    must_unbind: bool = False  # drop the reasoning that the provider has refused
