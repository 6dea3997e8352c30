"""The private proxy's addresses. Each begins with a secret, and stands for one upstream."""

from __future__ import annotations

import os
import re
import secrets
import socket
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from ctxfold.errors import CtxfoldError

OPENAI, CHATGPT = "https://api.openai.com/v1", "https://chatgpt.com/backend-api/codex"
CODEX_LOGIN = "codex-login"  # stands for either of those, as each request's headers show
CONNECT_SECONDS = 5

_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")
_TARGET = re.compile(r"/([\w-]+)/([^/?]+)(.*)", re.ASCII | re.DOTALL)
_VERSION = re.compile(r"/v\d+(?:beta\d*|alpha)?\Z")


class Addresses:
    """`upstream`, where the user names one, takes the place of every other."""

    def __init__(self, port: int, upstream: str | None) -> None:
        self._secret, self.upstream = secrets.token_hex(16), upstream and upstream.rstrip("/")
        self._root = f"http://127.0.0.1:{port}/{self._secret}"
        self._bases: dict[str, str] = {}
        self._takes_any = False

    def of(self, base: str, version: str = "") -> str:
        """The base URL to give a client in place of `base`. `version` is what that client leaves out of its paths."""
        if self.upstream:
            base = self.upstream + version * (not _VERSION.search(self.upstream) and self.upstream != CHATGPT)
        name = str(len(self._bases))
        self._bases[name] = base.rstrip("/")
        return f"{self._root}/{name}"

    def of_any(self) -> str:
        """For `reroute.cjs`, which adds the origin. No other client can name its own upstream."""
        self._takes_any = True
        return self._root

    def resolve(self, target: str, headers: Mapping[str, str]) -> tuple[str, str] | None:
        """The upstream that a request is for, and its target there."""
        match = _TARGET.fullmatch(target)
        if not match or not secrets.compare_digest(match[1], self._secret):
            return None
        base, rest = self._bases.get(match[2]), match[3] if match[3].startswith("/") else f"/{match[3]}"
        if base is None and self._takes_any:
            base = self.upstream or unquote(match[2])
        if base == CODEX_LOGIN:
            base = CHATGPT if "chatgpt-account-id" in headers else OPENAI
        if base and (version := _VERSION.search(base)) and self.upstream and rest.startswith(f"{version[0]}/"):
            base = base[: version.start()]
        return (base, rest) if base else None


def check_reachable(upstream: str) -> None:
    """Before the command starts, since it would hide the cause behind minutes of retries."""
    try:
        url = urlsplit(upstream)
        host, port = url.hostname, url.port or {"http": 80, "https": 443}[url.scheme]
        if not host or url.scheme not in ("http", "https") or url.query or url.fragment:
            raise ValueError
    except (ValueError, KeyError):
        raise CtxfoldError("--upstream takes a URL that begins with http:// or https://, and has no query.") from None
    names = (f"{url.scheme}_proxy", "all_proxy")
    if any(os.environ.get(name) or os.environ.get(name.upper()) for name in names) and host not in _THIS_MACHINE:
        return  # only that proxy can tell
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise CtxfoldError(f"Cannot reach the upstream {host}, port {port}: {error}") from None
