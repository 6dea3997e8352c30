"""A real MCP server, with something of every kind."""

import os
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, ConfigDict, Field

server = MCPServer("depot", instructions="Ask about the depot.", log_level="CRITICAL")


def log_text():
    lines = [f"Truck {n} left gate {n % 7} with {n * 37} crates of item{n}." for n in range(3_000)]
    lines[1_700] = "The saffron is kept in the cellar."
    return "\n".join(lines)


class Order(BaseModel):
    id: Annotated[str, Field(pattern=r"^A\d+$")]
    item: str


class Orders(BaseModel):
    total: int
    orders: list[Order]


class Sealed(BaseModel):
    model_config = ConfigDict(extra="forbid")
    days: Annotated[list[int], Field(min_length=366)]
    notes: str


@server.tool(structured_output=False)
def log(about: str):
    return [log_text(), Image(data=b"\x89PNG", format="png")]


@server.tool()
def orders(about: str) -> Orders:
    return Orders(
        total=2_000, orders=[Order(id=f"A{n}", item="saffron" if n == 1_234 else "salt") for n in range(2_000)]
    )


@server.tool()
def sealed(about: str) -> Sealed:
    return Sealed(days=list(range(366)), notes=log_text())


@server.tool()
async def slow(context: Context) -> str:
    for step in (1, 2):
        await context.report_progress(step, 2)
    await anyio.sleep(0.05)
    return os.environ["DEPOT_KEY"]


@server.tool()
def broken() -> str:
    raise ToolError("The gate is shut.")


@server.resource("depot://log")
def whole_log() -> str:
    return log_text()


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


if __name__ == "__main__":
    server.run()
