"""`ctxfold serve`: the proxy."""

import logging
import os
from typing import Annotated

import typer

from ctxfold.cli.listening import listen
from ctxfold.cli.options import Settings, context_from, with_settings
from ctxfold.cli.output import note
from ctxfold.errors import CtxfoldError
from ctxfold.relay.access import is_loopback
from ctxfold.relay.metrics import Metrics, log
from ctxfold.relay.proxy import RETENTION_DAYS, Proxy
from ctxfold.relay.relay import Relay
from ctxfold.relay.serving import server_for
from ctxfold.relay.workers import supervise

GRACE_SECONDS = 30  # for the requests in flight at a shutdown


@with_settings(without=["format", "owner", "conversation"])
def command(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The origin or prefix that each path is added to.")],
    settings: Settings,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on.")] = 8484,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    recall: Annotated[bool, typer.Option(help="Offer the model a tool that reads folded steps.")] = True,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse a request that would go over budget.")] = False,
    trust_owner: Annotated[
        bool, typer.Option("--trust-owner", help="Let X-Ctxfold-Owner name the owner, whatever the key.")
    ] = False,
    patience: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long a fit may take: 10, or 300 with a summariser.")
    ] = None,
    retention_days: Annotated[
        float, typer.Option(metavar="DAYS", min=0, help="Erase conversations idle for this long. 0 keeps them.")
    ] = RETENTION_DAYS,
    workers: Annotated[
        int, typer.Option(metavar="N", min=1, max=256, help="Processes that share the port and the store.")
    ] = 1,
) -> None:
    """Run a proxy that folds the requests of any client. Point the client's base URL at it."""
    if settings.keys() & {"owner", "conversation"}:
        raise CtxfoldError("The proxy finds the owner and conversation of each request. Remove them from the settings.")
    relay = Relay(context_from(settings), recall, strict, patience)
    if workers > 1 and relay.context.archive.name == ":memory:":
        raise CtxfoldError("Workers cannot share a store in memory. Give `--store` a file or a PostgreSQL URL.")
    if workers > 1 and not hasattr(os, "fork"):
        raise CtxfoldError("This system cannot fork workers. Run one proxy a core, all with the same `--store`.")
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        proxy = Proxy(
            relay,
            upstream,
            is_local=is_loopback(address),
            trust_owner=trust_owner,
            retention_days=retention_days,
            has_siblings=workers > 1,
        )
        note(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}, with {relay.context.archive.name}")
        # Only our own logger goes down to INFO, where httpx2 would write each URL with any key that is in it.
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        log.setLevel(logging.INFO)

        def serve(number: int, metrics: Metrics) -> None:
            relay.metrics, proxy.retention_days = metrics, 0 if number else retention_days  # one sweeps for all
            server_for(proxy, GRACE_SECONDS).run([listener])

        if workers > 1:
            supervise(workers, listener, serve)
        else:
            serve(0, relay.metrics)
