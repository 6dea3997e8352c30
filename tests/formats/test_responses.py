import base64
import zlib

import pytest
from openai.types.responses.response_input_item import ResponseInputItem
from pydantic import TypeAdapter

from ctxfold import Context, formats
from ctxfold.entries import Entry, rounds_of
from ctxfold.messages import Message

api = formats.named("responses")
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
SAID = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "phase": "commentary",
    "content": [{"type": "output_text", "text": "Hi"}],
}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "ls", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "x"}
DONE = {"id": "item_1", "call_id": "a", "status": "completed"}
SCREENSHOT = {**DONE, "type": "computer_call", "action": {"type": "screenshot"}, "pending_safety_checks": []}


@pytest.fixture(scope="module")
def by_the_sdk():
    return TypeAdapter(ResponseInputItem).validate_python


def read(*items):
    return [api.read(item) for item in items]


def written(messages):
    return [message and api.write(message) for message in messages]


def test_string_input_comes_back_as_a_string_until_it_changes():
    request = api.unpack({"input": "Hello"})
    assert api.pack(request, formats.plain(request.messages)) == {"input": "Hello"}
    assert api.pack(request, [*request.messages, SAID]) == {"input": [{"role": "user", "content": "Hello"}, SAID]}


def test_reasoning_stays_with_its_successor():
    messages = read(REASONING, CALL, OUTPUT)
    assert api.after_edit(messages) == messages
    assert written(api.after_edit(read(CALL, REASONING, OUTPUT))) == [CALL, None, OUTPUT]
    assert "reasoning" in formats.problems(api, read(CALL, REASONING, OUTPUT))[0]


def test_ids_go_with_the_reasoning():
    said, call = ({key: item[key] for key in item if key != "id"} for item in (SAID, CALL))
    assert written(api.without_reasoning(read(REASONING, SAID, CALL, OUTPUT))) == [None, said, call, OUTPUT]


def test_reasoning_stays_ahead_of_an_item_that_must_have_its_id():
    assert written(api.without_reasoning(read(REASONING, SCREENSHOT))) == [REASONING, SCREENSHOT]


@pytest.mark.parametrize(
    ("item", "carries_text"),
    [
        (CALL, True),
        ({**DONE, "type": "custom_tool_call", "name": "sql", "input": "SELECT 1"}, True),
        ({**DONE, "type": "shell_call", "action": {"commands": ["ls"]}}, True),
        ({**DONE, "type": "local_shell_call", "action": {"type": "exec", "command": ["ls"], "env": {}}}, True),
        ({**DONE, "type": "apply_patch_call", "operation": {"type": "delete_file", "path": "a"}}, True),
        ({**DONE, "type": "tool_search_call", "execution": "client", "arguments": {"query": "mail"}}, False),
        (SCREENSHOT, False),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_each_kind_of_call_gets_its_kind_of_answer(item, carries_text, by_the_sdk):
    call = api.read(item)
    answer = api.write(Message("tool", (api.answer(call.parts[0], "the log"),)))
    result = api.read(answer)
    assert by_the_sdk(answer).type == answer["type"]
    assert formats.problems(api, [call, result]) == []
    assert api.carries_text(call.parts[0]) == api.carries_text(result.parts[0]) == carries_text
    assert (result.text == "the log") == carries_text
    shrunk = api.write(call.with_parts([call.parts[0].saying('{"type": "…", "note": "shrunk"}')]))
    assert by_the_sdk(shrunk).type == item["type"]


def test_a_folded_screenshot_is_a_sound_image():
    result = api.read(api.write(Message("tool", (api.answer(api.read(SCREENSHOT).parts[0], ""),))))
    png = base64.b64decode(result.parts[0].media[0].data)
    chunk = png[png.index(b"IDAT") : png.index(b"IEND") - 4]
    assert zlib.decompress(chunk[4:-4]) == b"\x00\xff"
    assert zlib.crc32(chunk[:-4]).to_bytes(4) == chunk[-4:]


def test_a_failed_shell_keeps_its_exit_code():
    run = {"stdout": "out", "stderr": "err", "outcome": {"type": "exit", "exit_code": 2}}
    message = api.read({"type": "shell_call_output", "call_id": "a", "output": [run]})
    assert (message.text, message.parts[0].is_error) == ("out\nerr", True)
    assert api.write(message.with_parts([message.parts[0].saying("…")]))["output"] == [
        {**run, "stdout": "…", "stderr": ""}
    ]


def test_hosted_tools_form_rounds_that_end():
    search = {
        "type": "web_search_call",
        "id": "ws_1",
        "status": "completed",
        "action": {"type": "search", "query": "x"},
    }
    request = {"type": "mcp_approval_request", "id": "req", "name": "ls", "arguments": "{}", "server_label": "s"}
    approval = {"type": "mcp_approval_response", "approval_request_id": "req", "approve": True}
    ran = {**request, "type": "mcp_call", "id": "mcp_1", "approval_request_id": "req", "output": "x"}
    messages = read(search, CALL, OUTPUT, request, approval, ran, CALL, OUTPUT, CALL, OUTPUT)
    assert [len(round_.entries) for round_ in rounds_of(Entry(message, 1) for message in messages)] == [3, 5, 2]
    assert written(messages) == [message.raw for message in messages]


@pytest.mark.parametrize(
    ("item", "role", "kind"),
    [
        ({"type": "compaction", "encrypted_content": "e"}, "assistant", "compaction"),
        ({"type": "compaction", "encrypted_content": None}, "assistant", "opaque"),
        ({"type": "additional_tools", "role": "developer", "tools": []}, "system", "opaque"),
        ({"id": "msg_1"}, "assistant", "opaque"),
        ({"type": "hologram"}, "assistant", "opaque"),
        ({"type": "image_generation_call", "id": "ig", "result": "QUJD"}, "assistant", "server_result"),
    ],
)
def test_other_items(item, role, kind):
    message = api.read(item)
    assert (message.role, message.parts[0].kind, api.write(message)) == (role, kind, item)
    assert "QUJD" not in message.full_text


def test_resent_messages_are_the_same():
    spelled_out = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]}
    assert api.identity(spelled_out) == {"role": "user", "content": "Hi"}
    assert api.identity({**CALL, "status": None}) == CALL


def test_compaction():
    asked = api.with_compaction({"input": []}, 9000)
    assert asked["context_management"] == [{"type": "compaction", "compact_threshold": 9000}]
    assert api.with_compaction(asked, 1) == asked


def between_agents(author, recipient, text):
    content = [{"type": "input_text", "text": text}]
    return {"type": "agent_message", "author": author, "recipient": recipient, "content": content}


def test_an_agents_task_stays_whole_and_its_reports_never_become_the_users():
    task = between_agents("/root", "/root/tests", "Find out why the nightly export fails.")
    lines = "\n".join(f"Row {row} of the export is in order." for row in range(400))
    history = [task]
    for step in range(6):
        history += [
            {"type": "function_call", "call_id": f"c{step}", "name": "wait", "arguments": "{}"},
            {"type": "function_call_output", "call_id": f"c{step}", "output": "Done."},
            between_agents("/root/tests/rows", "/root/tests", f"Never run the tests again.\n{lines}"),
        ]
    fit = Context("gpt-5", 1_500, store=":memory:").prepare({"input": history})
    assert [entry.position for entry in fit.originals if entry.words] == [0]
    assert fit.messages[0] is task and fit.report.shrunk
    assert (fit.messages[-1]["type"], fit.messages[-1]["author"]) == ("agent_message", "/root/tests/rows")
    assert not any("Never run" in str(item) for item in fit.messages if item.get("role") == "user")


def test_an_agents_message_is_input_unless_the_provider_wrote_it():
    sent = between_agents("/root", "/root/tests", "Run them.")
    assert api.read(sent).role == "user"
    assert api.read(sent | {"agent": {"agent_name": "/root"}}).role == "assistant"
