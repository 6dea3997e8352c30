"""A real llama.cpp server with a very small model. It proves the protocol, never the quality."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests.support.needs import missing

FOLDER = Path(os.environ.get("CTXFOLD_LLAMA", Path.home() / ".cache" / "ctxfold-llama"))
MODEL = "smollm2"


@contextmanager
def llama_server(window):
    """Yields the server's origin. It speaks Chat, Responses and Anthropic Messages under /v1."""
    program, weights = FOLDER / "env" / "bin" / "llama-server", FOLDER / "model.gguf"
    if not (program.exists() and weights.exists()):
        missing("llama.cpp is not installed. Run `bash .ci/setup.d/llama.sh`, which needs micromamba.")
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --ctx-size {window} --parallel 1 --threads 1 --alias {MODEL}"
    with running([program, "--model", weights, "--jinja", "--offline", *options.split()], port, "/health"):
        yield f"http://127.0.0.1:{port}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, port, health, seconds=120, **options):
    """Yields a server's process once `health` answers, and ends it afterwards."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    with subprocess.Popen(command, **options) as process:
        try:
            deadline = time.monotonic() + seconds
            while not _answers(f"http://127.0.0.1:{port}{health}"):
                assert process.poll() is None and time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def _answers(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success
    return False
