"""Who a request to the proxy comes from, and whether it may be served at all."""

from __future__ import annotations

from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import Request

from ctxfold.relay.exchange import OWNER_HEADER
from ctxfold.relay.limits import MAX_OWNER, Refusal

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def owner_of(request: Request, trust_header: bool) -> str:
    """A digest of the credential, then the name in the owner header. A trusted name stands alone."""
    name = request.headers.get(OWNER_HEADER, "")
    if len(name) > MAX_OWNER:
        raise Refusal(400, f"X-Ctxfold-Owner may have {MAX_OWNER} characters.")
    if name and trust_header:
        return name
    # All of them, since a client may send a shared placeholder in one header and its real key in another.
    keys = {request.headers.get(header, "").removeprefix("Bearer ") for header in _KEY_HEADERS}
    keys = {*keys, request.query_params.get("key", "")} - {""}
    digest = sha256("\0".join(["ctxfold owner", *sorted(keys)]).encode()).hexdigest()[:32]
    return f"key-{digest}/{name}" if name else f"key-{digest}"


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
