"""What a provider says that it counted, in one shape."""

from __future__ import annotations

from typing import Any, NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import either

# Fields under which a response, or an event of a stream, holds its usage.
_HOLDERS = ("usage", "usage_metadata", "usageMetadata", "response", "message")


class Usage(NamedTuple):
    """`input` is the whole prompt, including what was read from the cache or written to it."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


def read_usage(usage: Any) -> Usage:
    """Read the usage of any supported API, or of a whole response, as a dict or an SDK object."""
    found = usage if isinstance(usage, Usage) else _find(usage)
    if found is None:
        raise CtxfoldError(
            f"This {type(usage).__name__} holds no token usage. Pass the response or its `usage`; "
            'a Chat Completions stream reports it only with stream_options={"include_usage": True}.'
        )
    return found


def _find(source: Any, depth: int = 2) -> Usage | None:
    if either(source, "prompt_tokens") is not None:
        return _chat(source)
    if either(source, "promptTokenCount", "prompt_token_count") is not None:
        return _gemini(source)
    if either(source, "input_tokens_details") is not None:
        return _responses(source)
    if either(source, "input_tokens") is not None:
        return _anthropic(source)
    inner = either(source, *_HOLDERS)
    return _find(inner, depth - 1) if depth and inner is not None else None


def _chat(usage: Any) -> Usage:
    details = either(usage, "prompt_tokens_details")
    return Usage(
        _number(usage, "prompt_tokens"),
        _number(details, "cached_tokens") or _number(usage, "prompt_cache_hit_tokens", "cached_tokens"),
        _number(details, "cache_write_tokens") or _number(usage, "cache_creation_input_tokens"),
        _number(usage, "completion_tokens"),
    )


def _responses(usage: Any) -> Usage:
    details = either(usage, "input_tokens_details")
    return Usage(
        _number(usage, "input_tokens"),
        _number(details, "cached_tokens"),
        _number(details, "cache_write_tokens"),
        _number(usage, "output_tokens"),
    )


def _anthropic(usage: Any) -> Usage:
    # The totals add up every pass of a server-side loop. Only the last pass shows the prompt's size.
    passes = [step for step in either(usage, "iterations") or () if either(step, "type") == "message"]
    last = passes[-1] if passes else usage
    read, written = _number(last, "cache_read_input_tokens"), _number(last, "cache_creation_input_tokens")
    return Usage(_number(last, "input_tokens") + read + written, read, written, _number(usage, "output_tokens"))


def _gemini(usage: Any) -> Usage:
    answer = _number(usage, "candidatesTokenCount", "candidates_token_count")
    return Usage(
        _number(usage, "promptTokenCount", "prompt_token_count"),
        _number(usage, "cachedContentTokenCount", "cached_content_token_count"),
        output=answer + _number(usage, "thoughtsTokenCount", "thoughts_token_count"),
    )


def _number(source: Any, *names: str) -> int:
    value = either(source, *names) or 0
    if not isinstance(value, int | float) or not 0 <= value < 2**63:
        raise CtxfoldError(f"The usage field {names[0]} must be a number of tokens, but it is {value!r}.")
    return int(value)
