"""`plain` is judged by what the SDKs really put on the wire."""

import json

import anthropic
import httpx2
import openai
import pytest
from anthropic.types.parsed_message import ParsedTextBlock
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall

from ctxfold import formats
from ctxfold.errors import FormatError


def sent_by(sdk, send):
    bodies = []

    def record(request):
        bodies.append(json.loads(request.content))
        return httpx2.Response(200, json={})

    transport = httpx2.MockTransport(record)
    send(sdk(api_key="k", base_url="http://mock.invalid", http_client=httpx2.Client(transport=transport)))
    return formats.listed(bodies[0])


def test_openai_objects():
    call = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    messages = [ChatCompletionMessage(role="assistant", content=None, tool_calls=[call], reasoning_content="Hm.")]
    assert formats.plain(messages) == sent_by(
        openai.OpenAI, lambda client: client.chat.completions.create(model="m", messages=messages)
    )
    items = [ResponseFunctionToolCall(type="function_call", call_id="a", name="ls", arguments="{}")]
    assert formats.plain(items) == sent_by(
        openai.OpenAI, lambda client: client.responses.create(model="m", input=items)
    )


def test_anthropic_objects():
    content = [
        ParsedTextBlock[dict](type="text", text="Hi", citations=None, parsed_output={"local": True}),
        anthropic.types.ToolUseBlock(type="tool_use", id="a", name="ls", input={"depth": None}),
    ]
    messages = [{"role": "assistant", "content": content}]
    assert formats.plain(messages) == sent_by(
        anthropic.Anthropic, lambda client: client.messages.create(model="m", max_tokens=1, messages=messages)
    )


def test_a_lone_surrogate_in_an_sdk_object():
    assert formats.plain(ChatCompletionMessage.construct(role="assistant", content="\ud800"))["content"] == "\ud800"


def test_containers_are_copied_and_strings_shared():
    raw = {"content": [{"text": "long " * 99}]}
    copy = formats.plain(raw)
    assert copy["content"][0] is not raw["content"][0]
    assert copy["content"][0]["text"] is raw["content"][0]["text"]


def test_what_is_not_json_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(FormatError, match="contains itself"):
        formats.plain(loop)
    with pytest.raises(FormatError, match="type set"):
        formats.plain({"content": {1}})
