import asyncio
import json
import re
import subprocess
import sys

import pytest

from ctxfold import Context, StoreError, count_tokens
from tests.integrations.frameworks import need

need("mcp")

from mcp import Client, MCPError, StdioServerParameters  # noqa: E402

from ctxfold.integrations.mcp.results import Results  # noqa: E402
from tests.integrations import mcp_server  # noqa: E402

LIMIT = 400
PROXY = ["-m", "ctxfold", "mcp", "--max-tokens", str(LIMIT)]


def ref_in(text):
    return re.search(r'ref=\\?"(\w+)', text)[1]


def text_result(text):
    return {"content": [{"type": "text", "text": text}]}


def results(store=":memory:", owner=""):
    return Results(Context("gpt-4o", store=store, owner=owner), LIMIT, "ctxfold_read")


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_real_client_and_server(mode, tmp_path):
    arguments = [*PROXY, "--store", str(tmp_path / "store.db"), "--", sys.executable, mcp_server.__file__]
    proxy = StdioServerParameters(command=sys.executable, args=arguments, env={"DEPOT_KEY": "k-1"})

    async def session():
        async with Client(proxy, mode=mode, read_timeout_seconds=120) as client:
            await check_passing(client)
            await check_shrinking(client)

    asyncio.run(session())


async def check_passing(client):
    async def on_progress(done, total, message):
        progress.append(done)

    progress = []
    assert client.instructions == "Ask about the depot."
    names = [tool.name for tool in (await client.list_tools()).tools]
    assert names == ["log", "orders", "sealed", "slow", "broken", "ctxfold_read"]
    assert (await client.call_tool("slow", progress_callback=on_progress)).structured_content == {"result": "k-1"}
    assert progress == [1, 2]
    failed = await client.call_tool("broken")
    assert failed.is_error and "The gate is shut." in failed.content[0].text
    assert (await client.read_resource("depot://log")).contents[0].text == mcp_server.log_text()
    assert (await client.get_prompt("greet", {"name": "Ann"})).messages[0].content.text == "Greet Ann."
    with pytest.raises(MCPError, match="depot://nothing"):
        await client.read_resource("depot://nothing")


async def check_shrinking(client):
    """The client itself checks structured content against the schema."""

    async def read(**arguments):
        return (await client.call_tool("ctxfold_read", {"ref": ref_in(text.text), **arguments})).content[0].text

    text, image = (await client.call_tool("log", {"about": "saffron"})).content
    assert "The saffron is kept in the cellar." in text.text and count_tokens(text.text) <= LIMIT
    assert image.mime_type == "image/png"
    assert await read(lines="2500") == mcp_server.log_text().split("\n")[2499]
    assert (await read(pattern="item2222")).startswith("line 2223: Truck 2222")
    assert "Truck 2718 " in await read(query="item2718")

    orders = (await client.call_tool("orders", {"about": "saffron"})).structured_content
    assert orders["total"] == 2_000 and {"id": "A1234", "item": "saffron"} in orders["orders"]
    assert LIMIT / 2 < count_tokens(json.dumps(orders)) <= LIMIT * 1.05
    assert "A1999" in await read(ref=ref_in(orders["ctxfold"]), pattern="A1999")

    sealed = (await client.call_tool("sealed", {"about": "saffron"})).structured_content
    assert len(sealed["days"]) == 366 and "cellar" in sealed["notes"] and len(sealed["notes"]) < 2_000


def test_odd_lines_pages_and_a_server_that_ends():
    answers = [
        "Starting up...",
        json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [], "nextCursor": "2"}}),
        json.dumps({"jsonrpc": "2.0", "id": 2, "result": {"tools": []}}),
        json.dumps({"jsonrpc": "2.0", "method": "notifications/vendor", "params": {"n": 1}}),
        json.dumps({"jsonrpc": "2.0", "id": 3, "method": "roots/list"}),
        json.dumps({"jsonrpc": "2.0", "id": 3, "result": text_result("half \ud83d")}),
    ]
    requests = [("tools/list", {}), ("tools/list", {"cursor": "2"}), ("tools/call", {"name": "cut"})]
    server = [sys.executable, "-c", f"input(), input(), input(); print(*{answers!r}, sep='\\n')"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *PROXY, "--", *server], text=True, **pipes) as proxy:
        for id, (method, params) in enumerate(requests, 1):
            print(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}), file=proxy.stdin)
        proxy.stdin.flush()
        first, *middle, last = map(json.loads, proxy.stdout)
        assert proxy.stderr.read().splitlines() == [
            "A line from the server is not an MCP message, and is left out.",
            "Error: The MCP server has ended.",
        ]
    assert proxy.returncode == 1
    assert [tool["name"] for tool in first["result"]["tools"]] == ["ctxfold_read"]
    assert middle == list(map(json.loads, answers[2:5]))
    assert last["result"] == text_result("half ?")


def test_a_missing_server_gets_one_line():
    done = subprocess.run([sys.executable, *PROXY, "--", "./absent"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: Cannot start the server: there is no program './absent'.\n")


def test_pages_give_back_the_original_after_a_restart_and_only_to_its_owner(tmp_path):
    store, original = tmp_path / "store.db", "仓库里有藏红花。\x00<|endoftext|>\n" * 300
    ref = ref_in(results(store, "ann").shrunk("log", {}, text_result(original), True)["content"][0]["text"])
    assert results(store, "bob").recall({"ref": ref})["isError"]
    later, pages, offset = results(store, "ann"), [], 0
    while offset is not None:
        page = later.recall({"ref": ref, "offset": offset})["content"][0]["text"]
        more = re.search(r"\n\[\d+ more characters.*offset=(\d+)\]$", page)
        pages.append(page[: more.start()] if more else page)
        offset = more and int(more[1])
    assert "".join(pages) == original and len(pages) > 5


def test_nothing_is_shrunk_unless_it_is_stored(tmp_path):
    proxy = results(tmp_path / "store.db")
    (tmp_path / "store.db").mkdir()
    with pytest.raises(StoreError):
        proxy.shrunk("log", {}, text_result(mcp_server.log_text()), True)


def test_what_is_small_or_only_for_the_user_is_left_alone():
    private = {"type": "text", "text": mcp_server.log_text(), "annotations": {"audience": ["user"]}}
    for result in (text_result("Short."), {"content": [private]}, {"resultType": "input_required"}):
        assert results().shrunk("log", None, result, True) is result


def test_structured_content_stays_whole_when_its_schema_is_unknown_and_can_be_read():
    proxy, structured = results(), {"rows": [f"row {n}" for n in range(2_000)]}
    result = text_result("2,000 rows.") | {"structuredContent": structured}
    assert proxy.shrunk("rows", {}, result, False) is result
    short = proxy.shrunk("rows", {}, result, True)
    assert len(short["structuredContent"]["rows"]) < 200
    found = proxy.recall({"ref": ref_in(short["content"][1]["text"]), "pattern": "row 1999"})
    assert "row 1999" in found["content"][0]["text"]
