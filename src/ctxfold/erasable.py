"""Caches that hold users' words or names, so that erasing a conversation can empty them."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_clears: list[Callable[[], None]] = []


def erasable_cache(size: int) -> Callable[[Callable[[_Key], _Value]], Callable[[_Key], _Value]]:
    def decorate(function: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
        cached = lru_cache(size)(function)
        _clears.append(cached.cache_clear)
        return cached

    return decorate


def erase_caches() -> None:
    for clear in _clears:
        clear()
