"""What a provider's prompt cache costs, and how long it lasts."""

from __future__ import annotations

from typing import NamedTuple

from ctxfold.formats.blocks import markers_on
from ctxfold.formats.values import either
from ctxfold.messages import Request
from ctxfold.tokens.models import HOUR_WRITE, bare_name, prices

MINUTES, HOUR, DAY = 300, 3_600, 86_400  # seconds
MARKED_READ, MARKED_WRITE = 0.1, 1.25  # what a cache that follows markers usually costs


class PromptCache(NamedTuple):
    """Prices are shares of the plain input price."""

    read: float = MARKED_READ
    write: float = MARKED_WRITE
    seconds: float = MINUTES
    is_priced: bool = False  # otherwise the prices are only the usual ones


def prompt_cache(request: Request, seconds: float | None) -> PromptCache:
    """`seconds` is the setting. Where a provider states no lifetime, it is one that the cache seldom outlasts."""
    name = bare_name(request.model)
    listed, stated = prices(request.model) if request.model else None, _marked_lifetime(request)
    has_two_caches = name.startswith(
        ("qwen", "minimax")
    )  # one that is automatic and free to write, and one for markers
    stated = MINUTES if stated and has_two_caches else stated
    seconds = seconds or stated or _usual_lifetime(request)
    if not listed or not listed.input:
        return PromptCache(seconds=seconds)
    read, write = listed.cache_read / listed.input, listed.cache_write / listed.input
    if has_two_caches and read < 1:
        read, write = (min(read, MARKED_READ), MARKED_WRITE) if stated else (read, 1.0)
    elif seconds >= HOUR and (stated or name.startswith("claude")) and (write > 1 or name.startswith("kimi-k3")):
        write = max(write, HOUR_WRITE)
    return PromptCache(read, write, seconds, True)


def _marked_lifetime(request: Request) -> int | None:
    """That of the last marker, which covers the messages."""
    holders = [*request.tools, *(part.raw for part in request.system), *request.messages[-4:]]
    markers = markers_on(holders)
    settings = [*(either(each, "cache_control", "cachePoint") for each in markers), request.body.get("cache_control")]
    lifetimes = [HOUR if each.get("ttl") == "1h" else MINUTES for each in settings if isinstance(each, dict)]
    return lifetimes[-1] if lifetimes else None


def _usual_lifetime(request: Request) -> int:
    name = bare_name(request.model)
    if name.startswith("deepseek") or request.body.get("prompt_cache_retention") == "24h":
        return DAY
    return MINUTES if name.startswith(("claude", "kimi")) else HOUR
