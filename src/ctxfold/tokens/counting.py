"""Choosing a model's counter, and counting whatever the caller has."""

from __future__ import annotations

import functools
from typing import Any

from ctxfold.tokens.counter import Counter
from ctxfold.tokens.text import Tokenizer, adapted, vocabulary


@functools.lru_cache(maxsize=256)
def counter_for(model: str, format_name: str = "chat", tokenizer: Tokenizer | None = None) -> Counter:
    return Counter(vocabulary("o200k_base") if tokenizer is None else adapted(tokenizer))


def count_tokens(
    content: Any, model: str | None = None, *, format: str | None = None, tokenizer: Tokenizer | None = None
) -> int:
    if isinstance(content, str):
        return counter_for(model or "gpt-4o", "chat", tokenizer).text(content)
    from ctxfold import formats

    body = formats.plain(content)
    body = body if isinstance(body, dict) else {"messages": body}
    api = formats.named(format) if format else formats.detect(body, formats.listed(body), model or "")
    request = api.unpack(body)
    counter = counter_for(model or request.model or "gpt-4o", api.name, tokenizer)
    messages = sum(counter.message(api.read(raw)) for raw in request.messages)
    return counter.system(request) + counter.tools(request) + messages
