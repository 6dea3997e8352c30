"""Who a request to the proxy comes from, and whether it may be served at all."""

from __future__ import annotations

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import Request

from ctxfold.relay.limits import MAX_OWNER, Refusal
from ctxfold.relay.servers import key_digest
from ctxfold.relay.sessions import OWNER_HEADER


def owner_of(request: Request, trust_header: bool) -> str:
    """A digest of the credential, then the name in the owner header. A trusted name stands alone."""
    name = request.headers.get(OWNER_HEADER, "")
    if len(name) > MAX_OWNER:
        raise Refusal(400, f"X-Ctxfold-Owner may have {MAX_OWNER} characters.")
    if name and trust_header:
        return name
    key = f"key-{key_digest(request.headers, request.query_params)}"
    return f"{key}/{name}" if name else key


def check_named(request: Request, owner: str) -> None:
    """What is stored under a key alone belongs to everyone who has used that key, or no key."""
    if not request.headers.get(OWNER_HEADER):
        raise Refusal(
            400,
            "Name the owner in X-Ctxfold-Owner. For what was stored without that header, "
            f"use `ctxfold archive` with --owner {owner}.",
        )


def check_local(request: Request) -> None:
    """A web page can reach a loopback port too, directly or by rebinding its own name to 127.0.0.1."""
    for header, prefix in (("host", "//"), ("origin", "")):
        if header in request.headers and not is_loopback(_host_in(prefix + request.headers[header])):
            raise Refusal(403, f"This proxy listens on loopback, and refuses a foreign {header.title()} header.")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _host_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
