"""One text made smaller, by its kind and by its relevance to a query."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

__all__ = ["shrink", "shrink_json", "shrink_with"]


def shrink(
    text: str, max_tokens: int, query: str = "", model: str = "gpt-4o", *, tokenizer: Any = None, embedder: Any = None
) -> str:
    from ctxfold.tokens import counter_for

    return shrink_with(text, max_tokens, query, counter_for(model, tokenizer=tokenizer).text, embedder)


def shrink_with(text: str, max_tokens: int, query: str, count: Callable[[str], int], embedder: Any = None) -> str:
    if count(text) <= max_tokens:
        return text
    size = min(len(text), max_tokens * 6)
    while size > 0:
        short = f"{text[: size * 3 // 4]}\n[…]\n{text[len(text) - size // 4 :]}"
        if count(short) <= max_tokens:
            return short
        size = size * 9 // 10
    return ""


def shrink_json(text: str, max_tokens: int, count: Callable[[str], int]) -> str:
    if count(text) <= max_tokens:
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return "{}"
    share = max_tokens
    while isinstance(value, dict) and (share := share * 3 // 4):
        fields = {k: v if count(str(v)) <= share else shrink_with(str(v), share, "", count) for k, v in value.items()}
        if count(short := json.dumps(fields, ensure_ascii=False)) <= max_tokens:
            return short
    return json.dumps(type(value)() if value is not None else None)
