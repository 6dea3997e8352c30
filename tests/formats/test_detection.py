import pytest

from ctxfold import formats
from ctxfold.errors import FormatError

HELLO = [{"role": "user", "content": "Hello"}]
TOOL_USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "ls", "input": {}}]}
MARKED = [{"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]}]


@pytest.mark.parametrize(
    ("body", "model", "default", "expected"),
    [
        ({"messages": HELLO}, "", None, "chat"),
        ({"messages": HELLO}, "claude-opus-5", None, "anthropic"),
        ({"messages": HELLO}, "claude-opus-5", "chat", "chat"),
        ({"messages": HELLO}, "gemini-2.5-pro", None, "chat"),
        ({"messages": HELLO}, "gpt-5", "responses", "chat"),
        ({"messages": HELLO, "system": "Be brief.", "max_tokens": 9}, "glm-5", None, "anthropic"),
        ({"messages": HELLO, "stream_options": {}}, "claude-opus-5", None, "chat"),
        ({"messages": [{"role": "system", "content": "Be brief."}, *HELLO]}, "claude-opus-5", None, "chat"),
        ({"messages": MARKED}, "qwen3", None, "chat"),
        ({"messages": [*HELLO, TOOL_USE]}, "gpt-5", "chat", "anthropic"),
        ({"input": "Hello"}, "claude-opus-5", None, "responses"),
        ({"previous_response_id": "r"}, "", None, "responses"),
        ({"prompt": {"id": "pmpt_1"}}, "", None, "responses"),
        ({"contents": "Hello"}, "", "chat", "gemini"),
    ],
)
def test_detects(body, model, default, expected):
    assert formats.detect(body, formats.listed(body), model, default and formats.named(default)).name == expected


def test_a_bare_list_follows_the_default_and_then_the_model():
    assert formats.detect({}, HELLO, "gpt-5", formats.named("responses")).name == "responses"
    assert formats.detect({}, ["Hello"], "gemini-2.5-pro").name == "gemini"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ([], "must be an object"),
        ({"prompt": "Once upon"}, "no known format"),
        ({"messages": "Hello"}, '"messages" must be a list'),
        ({"messages": [], "contents": []}, "mixed"),
        ({"messages": [TOOL_USE, {"role": "tool", "tool_call_id": "a", "content": ""}]}, "Anthropic.* and Chat"),
    ],
)
def test_refuses(body, cause):
    with pytest.raises(FormatError, match=cause):
        formats.detect(body, formats.listed(body))


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(FormatError, match="chat, responses, anthropic, gemini"):
        formats.named("openai")


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"conversation": {"id": "conv_1"}}),
        ("anthropic", {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
    ],
)
def test_notices_a_history_that_the_server_holds(name, state):
    api = formats.named(name)
    assert api.unpack(api.body(HELLO) | state).on_server
    assert not api.unpack(api.body(HELLO) | dict.fromkeys(state)).on_server
