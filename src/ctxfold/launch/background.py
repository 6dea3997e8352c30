"""The private proxy's thread."""

from __future__ import annotations

import logging
import socket
import threading
from typing import TYPE_CHECKING, Self

from ctxfold.context import Context
from ctxfold.launch.addresses import Addresses
from ctxfold.stats.journal import Journal

if TYPE_CHECKING:
    import uvicorn

GRACE_SECONDS = 1  # the command has ended, so nobody waits for a reply
CLOSING_SECONDS = 10


class Background:
    def __init__(self, context: Context, addresses: Addresses, journal: Journal, listener: socket.socket) -> None:
        self._context, self._addresses, self._journal, self._listener = context, addresses, journal, listener
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._server: uvicorn.Server | None = None

    def __enter__(self) -> Self:
        # The terminal is the command's. What goes wrong is counted in the journal.
        logging.getLogger().addHandler(logging.NullHandler())
        logging.captureWarnings(True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._server and self._server.server_state.total_requests + len(self._server.server_state.tasks):
            self._server.should_exit = True
            self._thread.join(CLOSING_SECONDS)
        self._journal.close()

    def _serve(self) -> None:
        # Imported here, while the command starts.
        from ctxfold.launch.proxy import PrivateProxy
        from ctxfold.relay.relay import Relay
        from ctxfold.relay.serving import server_for

        journal = self._journal
        relay = Relay(self._context, on_record=journal.add, serves_a_client=journal.is_known, shadow=journal.is_shadow)
        self._server = server_for(PrivateProxy(relay, self._addresses), GRACE_SECONDS)
        self._server.run([self._listener])
