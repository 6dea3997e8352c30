"""A proxy on a socket."""

from __future__ import annotations

import gc
import sys

import uvicorn

from ctxfold.relay.proxy import Proxy

IDLE_SECONDS = 75  # longer than a load balancer keeps a connection, so that we never close one under it


def server_for(proxy: Proxy, grace_seconds: int) -> uvicorn.Server:
    """It also tunes this process for serving. Requests in flight at a shutdown get `grace_seconds`."""
    sys.setswitchinterval(0.001)  # a fold on another thread holds up each chunk of a stream for this long
    gc.freeze()  # a collection stops every stream, so make it short and rare
    gc.set_threshold(50_000)
    config = uvicorn.Config(
        proxy,
        ws="none",
        http="h11",  # httptools, if installed, would drop the body beside `Upgrade: h2c`, and take endless headers
        lifespan="on",
        proxy_headers=False,  # or X-Forwarded-For could change whose connection it seems to be
        log_config=None,
        access_log=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=grace_seconds,
    )
    return uvicorn.Server(config)
