"""Keeps an LLM agent's conversation inside a token budget, and loses nothing."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxfold.errors import BudgetError, CtxfoldError, FormatError, StoreError
from ctxfold.shrink import shrink

if TYPE_CHECKING:
    from ctxfold.context import Context
    from ctxfold.conversation.fit import Fit
    from ctxfold.fold.report import Report
    from ctxfold.memory import MemoryTool
    from ctxfold.relay import wrap
    from ctxfold.settings import ContextSettings
    from ctxfold.summaries import Summaries
    from ctxfold.tokens import count_tokens
    from ctxfold.tokens.models import register_model

__all__ = [
    "BudgetError",
    "Context",
    "ContextSettings",
    "CtxfoldError",
    "Fit",
    "FormatError",
    "MemoryTool",
    "Report",
    "StoreError",
    "Summaries",
    "count_tokens",
    "register_model",
    "shrink",
    "wrap",
]

# Loaded on first use, so that a program pays only for what it calls.
_HOMES = {
    "Context": "context",
    "ContextSettings": "settings",
    "Fit": "conversation.fit",
    "MemoryTool": "memory",
    "Report": "fold.report",
    "Summaries": "summaries",
    "count_tokens": "tokens",
    "register_model": "tokens.models",
    "wrap": "relay",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'ctxfold' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f"ctxfold.{_HOMES[name]}"), name))
