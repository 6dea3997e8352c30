import pytest

from ctxfold import formats
from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.messages import Media

chat = formats.named("chat")
CALL = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{}"}}


def test_media_is_read_and_becomes_text_when_edited():
    content = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD", "detail": "low"}},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,REVG"}},
        {"type": "input_audio", "input_audio": {"data": "R0hJ", "format": "wav"}},
        {"type": "hologram", "depth": 3},
    ]
    message = chat.read({"role": "user", "content": content})
    *media, unknown = message.parts
    assert [part.media[0] for part in media] == [
        Media("image", "QUJD", "low"),
        Media("pdf", "REVG"),
        Media("audio", "R0hJ"),
    ]
    assert (unknown.kind, unknown.text) == ("opaque", '{"type": "hologram", "depth": 3}')
    edited = message.with_parts([unknown, media[0].saying("[image #1]")])
    assert chat.write(edited)["content"] == [content[3], {"type": "text", "text": "[image #1]"}]


def test_developer_is_a_system_role_and_keeps_its_name():
    message = chat.read({"role": "developer", "content": "Be brief."})
    assert (message.role, chat.write(message)["role"]) == ("system", "developer")


def test_resent_messages_are_the_same():
    marked = {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]}
    assert chat.identity(marked) == {"role": "user", "content": "Hi"}
    dumped = {
        "role": "assistant",
        "content": "",
        "refusal": None,
        "annotations": [],
        "tool_calls": [{**CALL, "index": 0}],
    }
    assert chat.identity(dumped) == {"role": "assistant", "tool_calls": [CALL]}


def test_removing_every_call_leaves_a_valid_message():
    message = chat.read({"role": "assistant", "content": None, "tool_calls": [CALL]})
    assert chat.write(message.with_parts([])) == {"role": "assistant", "content": ""}


def test_reasoning_content_stays():
    message = chat.read({"role": "assistant", "reasoning_content": "Long thoughts.", "tool_calls": [CALL]})
    assert chat.after_edit([message])[0] is message
    assert chat.write(chat.without_reasoning([message])[0]) == {**message.raw, "reasoning_content": " "}
    assert chat.write(chat.bridge("OK.", [message])) == {
        "role": "assistant",
        "reasoning_content": " ",
        "content": "OK.",
    }
    assert chat.write(chat.bridge("OK.", [])) == {"role": "assistant", "content": "OK."}


def test_thinking_that_a_gateway_passes_on_goes_after_an_edit():
    raw = {"role": "assistant", "content": "Hi", "reasoning_content": "Hm."}
    message = chat.read({**raw, "thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}]})
    assert [part.text for part in message.only("reasoning")] == ["Hm.", ""]
    assert chat.write(chat.after_edit([message])[0]) == raw


def test_custom_and_legacy_calls():
    custom = chat.read(
        {
            "role": "assistant",
            "tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}],
        }
    )
    assert chat.write(custom.with_parts([custom.parts[0].saying("…")]))["tool_calls"][0]["custom"]["input"] == "…"
    legacy = chat.read({"role": "assistant", "content": None, "function_call": CALL["function"]})
    assert chat.write(legacy) == legacy.raw
    answer = chat.write(legacy._replace(role="tool", parts=(chat.answer(legacy.parts[0], "x"),), raw=None))
    assert answer == {"role": "function", "name": "ls", "content": "x"}
    assert formats.problems(chat, [legacy, chat.read(answer)]) == []


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ("Hello", "must be an object"),
        ({"role": "robot", "content": "x"}, "'robot'"),
        ({"role": "user"}, '"content"'),
        ({"role": "user", "content": 3}, "a string or a list"),
        ({"role": "tool", "content": "x"}, '"tool_call_id"'),
        ({"role": "assistant", "tool_calls": [{"id": "a"}]}, '"function"'),
    ],
)
def test_a_malformed_message_names_its_cause(raw, cause):
    with pytest.raises(FormatError, match=cause):
        chat.read(raw)


def test_has_no_compaction():
    with pytest.raises(CtxfoldError, match="no compaction"):
        chat.with_compaction({"messages": []}, 60_000)
