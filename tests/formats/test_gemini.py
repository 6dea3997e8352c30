import pytest
from google.genai import types

from ctxfold import formats
from ctxfold.messages import Media, Message

api = formats.named("gemini")
TASK = Message.of_text("user", "Go.")
CALL = {"functionCall": {"name": "ls", "args": {"max_depth": None}}}
RESULT = {"functionResponse": {"name": "ls", "response": {"result": "x"}}}


def turn(role, *parts):
    return api.read({"role": role, "parts": list(parts)})


@pytest.mark.parametrize(
    ("contents", "roles"),
    [
        ("Hello", ["user"]),
        ({"parts": [{"text": "Hello"}]}, ["user"]),
        (types.UserContent("Hello"), ["user"]),
        (
            [
                "See",
                types.Part.from_bytes(data=b"x", mime_type="image/png"),
                types.File(uri="u", mime_type="video/mp4"),
            ],
            ["user"],
        ),
        ([["See", "this"], types.ModelContent("Seen."), "And?"], ["user", "assistant", "user"]),
        (
            [types.UserContent("Go."), CALL, RESULT, types.ModelContent("Done.")],
            ["user", "assistant", "tool", "assistant"],
        ),
    ],
)
def test_shorthand_is_read_and_comes_back_as_it_was(contents, roles):
    request = api.unpack({"contents": contents})
    assert [api.read(formats.plain(raw)).role for raw in request.messages] == roles
    assert api.pack(request, list(request.messages))["contents"] is contents


def test_the_sdks_config():
    def weather(city: str) -> str:
        """Look up the weather."""

    declared = types.Tool(function_declarations=[{"name": "ls"}])
    config = {"system_instruction": "Be brief.", "tools": [weather, declared], "max_output_tokens": 9}
    for given in (config, types.GenerateContentConfig(**config)):
        request = api.unpack({"model": "models/gemini-2.5-pro", "contents": "Hi", "config": given})
        assert (request.model, request.system[0].text, request.max_output) == ("gemini-2.5-pro", "Be brief.", 9)
        assert api.tool_names(request) == {"weather", "ls"}


def test_either_spelling_and_an_sdk_dump_are_the_same_message():
    raw = {"role": "model", "parts": [{**CALL, "thoughtSignature": "c2ln"}]}
    content = types.Content.model_validate(raw)
    assert api.identity(formats.plain(content)) == api.identity(content.model_dump(mode="json")) == raw


def test_an_edit_keeps_the_spelling_and_the_signature():
    message = turn("model", {"function_call": {"name": "ls", "args": {"a": "long"}}, "thought_signature": "c2ln"})
    (part,) = api.write(message.with_parts([message.parts[0].saying('{"a": "…"}')]))["parts"]
    assert part == {"function_call": {"name": "ls", "args": {"a": "…"}}, "thought_signature": "c2ln"}


def test_only_an_unsigned_first_call_gets_the_placeholder():
    signed = turn("model", {**CALL, "thoughtSignature": "c2ln"}, CALL)
    assert api.after_edit([signed])[0] is signed
    (message,) = api.without_reasoning([turn("model", {"text": "Hm.", "thought": True}, CALL, CALL)])
    raw = api.write(message)
    assert raw["parts"] == [{**CALL, "thoughtSignature": "skip_thought_signature_validator"}, CALL]
    assert formats.plain(types.Content.model_validate(raw)) == raw


def test_calls_pair_by_name_where_an_id_is_missing():
    with_id = {"functionCall": {"name": "ls", "id": "a"}}
    assert formats.problems(api, [TASK, turn("model", CALL, CALL), turn("user", RESULT, RESULT)]) == []
    assert formats.problems(api, [TASK, turn("model", with_id), turn("user", RESULT)]) == []
    assert len(formats.problems(api, [TASK, turn("model", CALL, CALL), turn("user", RESULT)])) == 1


def test_a_call_cannot_follow_a_model_turn():
    messages = [TASK, turn("model", {"text": "Wait."}), turn("model", CALL), turn("user", RESULT)]
    assert "after another model turn" in formats.problems(api, messages)[0]


def test_media_in_a_result_is_in_standard_base64_and_goes_with_an_edit():
    image = {"inline_data": {"mime_type": "image/png", "data": b"\xfb\xff\xfe"}}
    message = turn("user", formats.plain({"functionResponse": {**RESULT["functionResponse"], "parts": [image]}}))
    assert (message.text, message.parts[0].media) == ("x", (Media("image", "+//+"),))
    (part,) = api.write(message.with_parts([message.parts[0].saying("…")]))["parts"]
    assert part == {"functionResponse": {"name": "ls", "response": {"output": "…"}}}


def test_other_parts():
    code, outcome = {"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}
    message = turn("model", code, outcome, {"thought": True, "thoughtSignature": "c2ln"}, {"hologram": {}})
    assert [part.kind for part in message.parts] == ["server_call", "server_result", "reasoning", "opaque"]
    assert api.write(message) == message.raw
