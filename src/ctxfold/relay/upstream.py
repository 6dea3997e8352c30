"""Where a proxy's requests go."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

import httpx2

from ctxfold.relay.limits import Refusal


@lru_cache(maxsize=64)
def upstream_url(text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and not (url.query or url.fragment):
            return url
    raise Refusal(502, "The upstream must be an origin or a prefix, such as https://api.anthropic.com, with no query.")


def below(upstream: str, target: bytes) -> httpx2.URL:
    base = upstream_url(upstream)
    prefix = base.raw_path.rstrip(b"/")
    with suppress(httpx2.InvalidURL, UnicodeError):
        url = base.copy_with(raw_path=prefix + target)
        if target.startswith(b"/") and url.raw_path.startswith(prefix + b"/"):  # ".." could leave the prefix
            return url
    raise Refusal(400, "The request's path is not one below the upstream's URL.")
