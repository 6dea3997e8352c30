"""An SDK signs a request before the relay sees it. So the signature is taken off, and each round gets its own."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import httpx2

from ctxfold.relay.transport import Sign

_SIGNATURE = "ctxfold.signature"  # among a request's extensions


class Signature(NamedTuple):
    hook: Callable[[httpx2.Request], Any]  # the SDK's, which changes the headers in place
    before: httpx2.Headers
    after: httpx2.Headers

    def remove(self, request: httpx2.Request) -> None:
        for name, value in self.after.items():
            if name not in self.before:
                request.headers.pop(name, None)
            elif value != self.before[name]:
                request.headers[name] = self.before[name]

    async def add(self, request: httpx2.Request) -> None:
        # What the SDK adds after signing stays unsigned: a tracer may yet rewrite it.
        unsigned = {name: request.headers.pop(name) for name in list(request.headers) if name not in self.before}
        if inspect.isawaitable(waiting := self.hook(request)):
            await waiting
        request.headers.update(unsigned)


def noting_signatures(hook: Callable[[httpx2.Request], Any], is_async: bool) -> Callable[[httpx2.Request], Any]:
    """The SDK's hook. It still runs in its usual place, so that a lack of credentials raises the usual error."""

    def note(request: httpx2.Request, before: httpx2.Headers) -> None:
        if request.headers != before:
            request.extensions[_SIGNATURE] = Signature(hook, before, request.headers.copy())

    def sign(request: httpx2.Request) -> None:
        before = request.headers.copy()
        hook(request)
        note(request, before)

    async def sign_later(request: httpx2.Request) -> None:
        before = request.headers.copy()
        await hook(request)
        note(request, before)

    return sign_later if is_async else sign


def unsign(request: httpx2.Request) -> Sign | None:
    """Take the signature off, if there is one. Returns what signs another request in the same way."""
    if not (signature := request.extensions.get(_SIGNATURE)):
        return None
    assert isinstance(signature, Signature)
    signature.remove(request)
    return signature.add
