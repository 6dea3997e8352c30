"""Passing messages between a client and its server. All but the list of tools and their results go by unread."""

from __future__ import annotations

import asyncio
import json
import os
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, cast

import anyio
from anyio.abc import TaskGroup
from mcp import StdioServerParameters, stdio_client
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse, jsonrpc_message_adapter
from pydantic import ValidationError

from ctxfold.errors import CtxfoldError
from ctxfold.integrations.mcp.results import Results
from ctxfold.messages import Json

Warn = Callable[[str], None]


async def serve(command: Sequence[str], results: Results, warn: Warn) -> None:
    """Serve on standard input and output until the client leaves. It is an error if the server ends first."""
    server = StdioServerParameters(
        command=command[0], args=list(command[1:]), env=dict(os.environ), encoding_error_handler="replace"
    )
    stdin = _Input()
    async with (
        stdio_client(server) as (from_server, to_server),
        stdio_server(cast("Any", stdin)) as (from_client, to_client),
        to_client,
        anyio.create_task_group() as tasks,
    ):
        proxy = _Proxy(results, to_client, to_server, tasks, warn)
        tasks.start_soon(proxy.pass_answers, from_server, stdin.stop)
        await proxy.pass_requests(from_client)
        tasks.cancel_scope.cancel()
    if stdin.is_stopped:
        raise CtxfoldError("The MCP server has ended.")


class _Input:
    """The lines of standard input. The SDK's own reader cannot be stopped while the client is silent."""

    def __init__(self) -> None:
        self.is_stopped = False
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()

    def stop(self) -> None:
        self.is_stopped = True
        self._lines.put_nowait("")

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await self._lines.get():
            yield line

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with open(0, encoding="utf-8", errors="replace", closefd=False) as file, suppress(RuntimeError):  # loop closed
            for line in chain(file, [""]):
                loop.call_soon_threadsafe(self._lines.put_nowait, line)


class _Proxy:
    def __init__(self, results: Results, to_client: Any, to_server: Any, tasks: TaskGroup, warn: Warn) -> None:
        self._results = results
        self._to_client = to_client
        self._to_server = to_server
        self._tasks = tasks
        self._warn = warn
        self._waiting: dict[object, JSONRPCRequest] = {}
        self._schemas: dict[str, Json | None] = {}  # of each tool's output

    async def pass_requests(self, from_client: Any) -> None:
        async for item in from_client:
            match message := self._read(item, "client"):
                case None:
                    continue
                case JSONRPCRequest(method="tools/call", params={"name": self._results.tool_name, **params}):
                    self._tasks.start_soon(self._answer, message.id, self._results.recall, params.get("arguments"))
                    continue
                case JSONRPCRequest(method="tools/call" | "tools/list"):
                    self._waiting[message.id] = message
                case JSONRPCNotification(method="notifications/cancelled", params={"requestId": str() | int() as id}):
                    self._waiting.pop(id, None)
            with suppress(anyio.BrokenResourceError):  # the server has ended, which `pass_answers` finds too
                await self._to_server.send(SessionMessage(message))

    async def pass_answers(self, from_server: Any, on_end: Callable[[], None]) -> None:
        async for item in from_server:
            if not (message := self._read(item, "server")):
                continue
            is_answer = isinstance(message, JSONRPCResponse | JSONRPCError)
            request = self._waiting.pop(message.id, None) if is_answer else None
            if request and isinstance(message, JSONRPCResponse):
                if request.method == "tools/call":
                    await self._answer(message.id, self._shrunk, request.params or {}, message.result)
                    continue
                self._offer_recall(request.params or {}, message.result)
            await self._to_client.send(SessionMessage(message))
        on_end()

    def _offer_recall(self, params: Json, result: Json) -> None:
        if not isinstance(tools := result.get("tools"), list):
            return
        self._schemas |= {str(tool.get("name")): tool.get("outputSchema") for tool in tools if isinstance(tool, dict)}
        if self._results.tool_name in self._schemas:
            self._warn(f"The server's own {self._results.tool_name} is hidden. Give ours another --tool-name.")
            tools[:] = [tool for tool in tools if tool.get("name") != self._results.tool_name]
        if not params.get("cursor"):
            tools.append(self._results.tool)

    def _shrunk(self, params: Json, result: Json) -> Json:
        name = str(params.get("name"))
        # Nothing is known to be valid for a tool that was not listed through us, and no value matches `False`.
        schema = self._schemas.get(name, False)
        try:
            return self._results.shrunk(name, params.get("arguments"), result, True if schema is None else schema)
        except Exception as error:  # whatever went wrong, the client must get its answer
            self._warn(f"The result of {name} is passed on whole: {error}")
            return result

    async def _answer(self, id: int | str, work: Callable[..., Json], *arguments: Any) -> None:
        result = await anyio.to_thread.run_sync(work, *arguments)
        await self._to_client.send(SessionMessage(JSONRPCResponse(jsonrpc="2.0", id=id, result=result)))

    def _read(self, item: SessionMessage | Exception, sender: str) -> Any:
        if isinstance(item, SessionMessage):
            return item.message
        try:
            # The SDK refuses half a surrogate pair, which JavaScript leaves when it cuts a string. Its call would hang.
            line = item.errors()[0]["input"] if isinstance(item, ValidationError) else ""
            mended = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
            return jsonrpc_message_adapter.validate_json(mended)
        except (ValueError, TypeError, RecursionError):
            self._warn(f"A line from the {sender} is not an MCP message, and is left out.")
            return None
