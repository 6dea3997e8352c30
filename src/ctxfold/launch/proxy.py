"""The proxy of one run. It serves one person, at addresses that only their command is told."""

from __future__ import annotations

import os
from collections import deque
from pathlib import Path

import httpx2
from starlette.requests import Request

from ctxfold.launch.addresses import Addresses
from ctxfold.relay.limits import Refusal
from ctxfold.relay.metrics import Tally
from ctxfold.relay.proxy import Proxy
from ctxfold.relay.relay import Relay
from ctxfold.relay.upstream import below
from ctxfold.stats import OWNER

_SOCKETS = Path("/proc/net/tcp")


class PrivateProxy(Proxy):
    sole_owner = OWNER

    def __init__(self, relay: Relay, addresses: Addresses) -> None:
        super().__init__(relay, "")
        self._addresses = addresses
        self._own.clear()
        self._checked: deque[object] = deque(maxlen=64)  # the server makes one address object for each connection

    def _url_for(self, request: Request, target: bytes, tally: Tally) -> httpx2.URL:
        found = self._addresses.resolve(target.decode("latin-1"), request.headers)
        if not found or not self._is_ours(request.scope["client"], request.scope["server"][1]):
            tally.path = "/"
            raise Refusal(403, "This proxy serves only the command that it was started for.")
        upstream, rest = found
        tally.path = rest.partition("?")[0]
        return below(upstream, rest.encode("latin-1"))

    def _is_ours(self, client: tuple[str, int], our_port: int) -> bool:
        """Asked once a connection, since it takes several milliseconds."""
        if not any(client is each for each in self._checked):
            if _is_another_users(client[1], our_port):
                return False
            self._checked.append(client)
        return True


def _is_another_users(port: int, our_port: int) -> bool:
    """Codex takes its address on the command line, which anyone can read. Linux says whose a socket is."""
    if not _SOCKETS.exists():
        return False
    tables = [path.read_text() for path in (_SOCKETS, _SOCKETS.with_name("tcp6")) if path.exists()]
    rows = [line.split() for table in tables for line in table.splitlines() if f":{port:04X} " in line]
    ends = f":{port:04X}", f":{our_port:04X}"
    return any((row[1][-5:], row[2][-5:]) == ends and int(row[7]) != os.geteuid() for row in rows)
