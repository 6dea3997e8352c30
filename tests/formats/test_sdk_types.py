"""Every variant in the SDKs' own request types is read as what it is. A new one fails here until it is looked at."""

import base64
import collections.abc
import io
import typing

import pytest
from anthropic.types import MessageParam
from anthropic.types.beta import BetaMessageParam, BetaToolUnionParam
from google.genai import types as gemini
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolUnionParam
from openai.types.responses import ResponseInputItemParam, ToolParam
from typing_extensions import get_type_hints, is_typeddict

from ctxfold import Context, FormatError, count_tokens, formats
from tests.support.dialects import DIALECTS, PIXEL, SCHEMA
from tests.support.runs import SYSTEM, TASK, output

MESSAGES = {
    "anthropic": BetaMessageParam | MessageParam,
    "chat": ChatCompletionMessageParam,
    "responses": ResponseInputItemParam,
}
TOOLS = {"anthropic": BetaToolUnionParam, "chat": ChatCompletionToolUnionParam, "responses": ToolParam}
# These are kept as they are, and counted as their JSON. Every other variant must be understood.
OPAQUE = {
    "anthropic": {"container_upload", "fallback", "mcp_tool_listing", "tool_addition", "tool_removal"},
    "chat": set(),
    "responses": {
        *("additional_tools", "compaction_trigger", "configuration_update", "current_time_reminder"),
        *("input_video_reference", "item_reference", "mcp_approval_response", "mcp_list_tools", "reasoning_deadline"),
    },
}
GEMINI_PARTS = {
    "text": "text",
    "function_call": "call",
    "function_response": "result",
    **dict.fromkeys(["inline_data", "file_data"], "media"),
    **dict.fromkeys(["executable_code", "tool_call"], "server_call"),
    **dict.fromkeys(["code_execution_result", "tool_response"], "server_result"),
}
GEMINI_ATTRIBUTES = {"thought", "thought_signature", "media_resolution", "media_processing", "audio_transcription"}
SCALARS = {str: "word", int: 1, float: 1.5, bool: True, object: {}, typing.Any: {}}


def samples(kind, depth=0):
    """Values of a type: one for each member of each union in it, with the other fields at their first."""
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if is_typeddict(kind):
        hints = get_type_hints(kind).items() if depth < 7 else ()
        fields = {name: values for name, hint in hints if (values := samples(hint, depth + 1))}
        usual = {name: values[0] for name, values in fields.items()}
        return [usual, *({**usual, name: value} for name, values in fields.items() for value in values[1:])]
    if origin is typing.Literal:
        return list(members[:4])
    if origin in (typing.Union, type(int | str)):
        return [value for member in members for value in samples(member, depth)]
    if origin is dict:
        return [{}]
    if isinstance(origin, type) and issubclass(origin, collections.abc.Iterable):
        return [[value] for value in samples(members[0], depth)]
    return [SCALARS[kind]] if kind in SCALARS else []


def is_possible(message):
    """The SDK's types allow a block in either role, and the API does not."""
    kinds = [block["type"] for block in message["content"]] if isinstance(message.get("content"), list) else []
    return ("tool_result" if message.get("role") == "assistant" else "tool_use") not in kinds


@pytest.mark.parametrize("name", MESSAGES)
def test_every_message_is_read_counted_and_written_back(name):
    api, opaque = formats.named(name), set()
    for raw in filter(is_possible, samples(MESSAGES[name])):
        message = api.read(raw)
        opaque |= {part.raw["type"] for part in message.only("opaque")}
        assert 0 <= count_tokens([raw], format=name) < 20_000
        assert api.identity(api.write(message)) == api.identity(raw)
    assert opaque == OPAQUE[name]


@pytest.mark.parametrize("name", MESSAGES)
def test_every_kind_of_message_can_be_folded(name):
    def kind_of(raw):
        blocks = raw["content"] if isinstance(raw.get("content"), list) else []
        return raw.get("role"), raw.get("type"), *(block["type"] for block in blocks)

    dialect = DIALECTS[name]()
    kinds = {kind_of(raw): raw for raw in filter(is_possible, samples(MESSAGES[name]))}
    later = [{"role": "assistant", "content": output("row", 300)}, dialect.user("Go on.")]
    for raw in kinds.values():
        context = Context(budget=3_000, store=":memory:", format=name)
        sent = context.fit_request(dialect.body(SYSTEM, [dialect.user(TASK), *later[:1], raw, *later]))
        assert context.report.folded and count_tokens(sent, format=name) <= 3_000, raw


@pytest.mark.parametrize("name", TOOLS)
def test_every_tool_is_counted_and_a_deferred_one_counts_less(name):
    def count(tool):
        return count_tokens(DIALECTS[name]().body(SYSTEM, []) | {"tools": [tool]}, format=name)

    for tool in samples(TOOLS[name]):
        assert count(tool) > 0
        if "defer_loading" in tool:
            tool |= {"parameters": SCHEMA} if "parameters" in tool else {}
            assert count(tool) < count(tool | {"defer_loading": False}), tool


def test_every_field_of_a_gemini_part_is_known():
    fields = {name for name in gemini.Part.model_fields if not name.endswith("_metadata")}
    assert fields == GEMINI_PARTS.keys() | GEMINI_ATTRIBUTES
    for name, kind in GEMINI_PARTS.items():
        value = "word" if name == "text" else {"name": "look"} if name.startswith("function") else {}
        value = value or ({"mime_type": "image/png"} if kind == "media" else {"id": "a"})
        turn = formats.plain(gemini.Content(role="model", parts=[gemini.Part(**{name: value})]))
        assert [part.kind for part in formats.named("gemini").read(turn).parts] == [kind]


def test_a_clip_of_a_video_counts_by_its_length():
    def count(**offsets):
        video = gemini.Part(file_data={"file_uri": "https://example.org/v"}, video_metadata=offsets)
        return count_tokens({"contents": [video]}, "gemini-2.5-pro")

    assert count(start_offset="60s", end_offset="660s") - count(end_offset="300s") == 300 * 300


def test_raw_audio_counts_by_its_rate():
    def count(seconds):
        url = f"data:audio/pcm;base64,{base64.b64encode(bytes(48_000 * seconds)).decode()}"
        audio = {"type": "input_audio", "audio_url": url, "format": {"type": "audio/pcm", "sample_rate": 24_000}}
        return count_tokens({"input": [{"role": "user", "content": [audio]}]})

    assert count(3) - count(1) == 2 * 10


def test_anthropics_sdk_takes_a_file_in_place_of_base64(tmp_path):
    def history(data):
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return [{"role": "user", "content": [{"type": "image", "source": source}]}]

    (path := tmp_path / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    for file in (path, opened := io.BytesIO(path.read_bytes())):
        context = Context("claude-opus-5-5", store=":memory:")
        assert context.fit(history(file)) == history(file) and context.history() == history(PIXEL)
    assert opened.tell() == 0
    with pytest.raises(FormatError, match="cannot be read"):
        count_tokens(history(tmp_path / "none.png"))


class TestWhatTheProviderDoesNotRead:
    TOOL: typing.ClassVar = {"name": "ship", "description": output("use", 40), "input_schema": {"type": "object"}}

    def counts(self, *messages, tools=()):
        body = {"model": "claude-opus-5-5", "max_tokens": 9, "tools": list(tools)}
        body["messages"] = [{"role": "user", "content": TASK}, *messages]
        assert self.context.fit_request(body) == body
        assert self.context.report.tokens == count_tokens(body)
        return count_tokens(body)

    def setup_method(self):
        self.context = Context(budget=100_000, store=":memory:")

    @pytest.mark.parametrize("by", ["result", "server", "system"])
    def test_a_deferred_tool_counts_where_it_is_loaded(self, by):
        reference, call = {"type": "tool_reference", "tool_name": "ship"}, {"id": "a", "name": "find", "input": {}}
        found = {"type": "tool_search_tool_result", "tool_use_id": "a", "content": {"tool_references": [reference]}}
        added = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "ship"}}
        loading = {
            "result": [
                {"role": "assistant", "content": [{"type": "tool_use", **call}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [reference]}]},
            ],
            "server": [{"role": "assistant", "content": [{"type": "server_tool_use", **call}, found]}],
            "system": [{"role": "system", "content": [added]}],
        }[by]
        search = {"name": "find", "input_schema": {}}
        deferred = [search, self.TOOL | {"defer_loading": True}]
        assert self.counts(tools=deferred) == self.counts(tools=[search])
        assert self.counts(*loading, tools=[search]) < self.counts(*loading, tools=deferred)
        assert self.counts(*loading, tools=deferred) == self.counts(*loading, tools=[search, self.TOOL])

    def test_a_reminder_for_one_turn_counts_only_in_that_turn(self):
        reminder = {"role": "system", "content": output("now"), "clear_at": "next_user_message"}
        later = [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Next."}]
        assert self.counts(reminder) > self.counts() + 100
        assert self.counts(reminder, *later) == self.counts(*later)

    def test_the_prompt_for_citations_counts_once(self):
        def turns(count, enabled):
            source = {"type": "text", "media_type": "text/plain", "data": "Hello"}
            return [{"role": "user", "content": [{"type": "document", "source": source, "citations": enabled}]}] * count

        extra = [self.counts(*turns(count, {"enabled": True})) - self.counts(*turns(count, None)) for count in (1, 5)]
        assert extra[0] == extra[1] > 0

    def test_a_namespace_hides_its_deferred_tools(self):
        def count(*tools):
            space = {"type": "namespace", "name": "crm", "description": "Customers.", "tools": list(tools)}
            return count_tokens({"model": "gpt-5.5", "input": TASK, "tools": [space]})

        tool = {"type": "function", "name": "ship", "description": output("use", 40)}
        assert count(tool | {"defer_loading": True}) == count() < count(tool) - 400
