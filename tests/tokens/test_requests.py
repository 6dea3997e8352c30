import json
import random

import pytest
from openai.types.chat import ChatCompletionMessage

from ctxfold import formats
from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.messages import Tool
from ctxfold.tokens import count_tokens, counter_for

LONG = "the quick brown fox " * 250  # about 1,000 tokens
SECRET = "Eq1+/z9X" * 1_000
SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "description": LONG}}}
MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "anthropic": "claude-sonnet-4-5", "gemini": "gemini-3-pro-preview"}


def user(content="hi"):
    return {"role": "user", "content": content}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def call(arguments):
    function = {"name": "run", "arguments": arguments}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}


def opening(name):
    return [{"role": "user", "parts": [{"text": "hi"}]} if name == "gemini" else user()]


def added(body, model):
    api = formats.detect(body, formats.listed(body), model)
    request, counter = api.unpack(body), counter_for(model, api.name)
    messages = sum(counter.message(api.read(raw)) for raw in request.messages)
    return counter.system(request) + counter.tools(request) + messages


def test_openais_framing():
    assert count_tokens([user("hello")]) == 3 + 1 + 1 + 3
    assert count_tokens([{**user("hello"), "name": "bob"}]) == 8 + 2
    assert count_tokens({"model": "gpt-5", "input": "hello"}) == 7


def test_the_model_is_the_arguments_then_the_requests():
    body = {"model": "claude-opus-5", "messages": [user(LONG)]}
    assert count_tokens(body) == count_tokens(body["messages"], "claude-opus-5") > count_tokens(body, "gpt-4o")


def test_sdk_objects_count_as_their_json():
    assert count_tokens([user(), ChatCompletionMessage(**call("{}"))]) == count_tokens([user(), call("{}")])


@pytest.mark.parametrize("name", MODELS)
def test_system_and_tools_are_counted(name):
    api = formats.named(name)
    tool = api.tool(Tool("read", "", SCHEMA))
    for extra in ({"system": LONG}, {"tools": [tool]}):
        body = api.body(opening(name), **extra)
        assert 1_000 < count_tokens(body, MODELS[name], format=name) == added(body, MODELS[name]) < 2_000


@pytest.mark.parametrize("model", [*MODELS.values(), "deepseek-chat", "unknown"])
@pytest.mark.parametrize(
    "message",
    [
        call(json.dumps({"command": LONG})),
        call("{not json " + LONG),
        assistant({"type": "invented_tomorrow", "payload": LONG}),
        {"role": "assistant", "content": "", "reasoning_content": LONG},
    ],
)
def test_no_block_is_free(model, message):
    assert count_tokens([user(), message], model, format="chat") > 1_000


def test_a_chat_message_costs_at_least_its_pieces():
    rng, counter, chat = random.Random(1), counter_for("gpt-4o"), formats.named("chat")
    for _ in range(500):
        texts = ["".join(rng.choices(["a", " ", "\n", "中", ".", "the"], k=rng.randrange(6))) for _ in range(4)]
        blocks = [{"type": "text", "text": text} for text in texts]
        least = 3 + count_tokens("\n".join(texts))
        assert counter.message(chat.read(user(blocks))) >= least
        assert counter.message(chat.read({"role": "tool", "tool_call_id": "1", "content": blocks})) >= least
        assert counter.message(chat.read({**call(texts[0]), "content": blocks})) > least + count_tokens(texts[0])


def test_tools_changed_in_place_are_counted_again():
    function = {"name": "read", "description": "short"}
    body = {"messages": [user()], "tools": [{"type": "function", "function": function}]}
    before = count_tokens(body)
    function["description"] = LONG
    assert count_tokens(body) > before + 990


def test_unchanged_tools_and_system_are_counted_once():
    seen = []
    body = {"system": "rules", "messages": [], "tools": [{"name": "read", "input_schema": SCHEMA}]}

    def tokenizer(text):
        seen.append(text)
        return len(text)

    first = count_tokens(body, tokenizer=tokenizer)
    seen.clear()
    assert count_tokens(formats.plain(body), tokenizer=tokenizer) == first
    assert not seen


@pytest.mark.parametrize("model", MODELS.values())
def test_recursive_and_malformed_schemas(model):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}, "note": {"description": LONG}}}
    odd = {"a": True, "b": {"type": ["string", "null"], "enum": 3}, "c": {"properties": [], "required": 1}}
    schema = {"$defs": {"Node": node}, "properties": {"root": {"$ref": "#/$defs/Node"}, **odd}}
    tools = [{"type": "function", "function": {"name": "walk", "parameters": schema}}]
    assert 1_000 < count_tokens({"messages": [user()], "tools": tools}, model) < 2_000
    node["properties"]["self"] = node
    with pytest.raises(FormatError, match="nested too deeply"):
        count_tokens({"messages": [user()], "tools": tools}, model)


def test_an_output_schema_is_counted():
    chat = {"messages": [user()], "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}
    responses = {"input": "hi", "text": {"format": {"type": "json_schema", "schema": SCHEMA}}}
    anthropic = {"messages": [user()], "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}
    assert all(count_tokens(body) > 1_000 for body in (chat, responses, anthropic))


@pytest.mark.parametrize(
    ("field", "thought", "forgets", "keeps"),
    [
        (
            "messages",
            assistant({"type": "thinking", "thinking": "", "signature": SECRET}),
            "claude-sonnet-4-5",
            "claude-sonnet-4-6",
        ),
        ("input", {"type": "reasoning", "summary": [], "encrypted_content": SECRET}, "gpt-5", "gpt-5.6"),
        ("contents", {"role": "model", "parts": [{"text": "a", "thoughtSignature": SECRET}]}, "gemini-3-pro", None),
    ],
)
def test_encrypted_reasoning_counts_while_the_provider_reads_it(field, thought, forgets, keeps):
    turn = opening("gemini" if field == "contents" else "chat")
    current, earlier = {field: [*turn, thought]}, {field: [*turn, thought, *turn]}
    assert 900 < count_tokens(current, forgets) < 1_800 < count_tokens(SECRET)
    assert count_tokens(earlier, forgets) < 30
    assert added(earlier, forgets) > 900
    assert not keeps or count_tokens(earlier, keeps) == added(earlier, keeps)


def test_vertex_reports_no_thinking_but_the_sum_stays_an_upper_bound():
    reply = {"role": "model", "parts": [{"functionCall": {"name": "run"}, "thoughtSignature": "C" + SECRET}]}
    body = {"contents": [*opening("gemini"), reply]}
    assert count_tokens(body, "gemini-3-pro") < 10 < 900 < added(body, "gemini-3-pro")


def test_encrypted_search_results_are_not_counted_as_base64():
    found = [{"type": "web_search_result", "url": "https://example.com", "encrypted_content": SECRET}]
    reply = assistant({"type": "web_search_tool_result", "tool_use_id": "s", "content": found})
    assert 1_500 < count_tokens([user(), reply], "claude-opus-5") < 1_900


@pytest.mark.parametrize("model", ["claude-opus-5", "a-gateways-alias"])
def test_what_precedes_anthropics_compaction_is_ignored(model):
    body = {"messages": [user(LONG), assistant({"type": "compaction", "content": "In short."}), user()]}
    assert count_tokens(body, model) < 30 < 1_000 < added(body, model)


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "takes a text"), (b"x", "not bytes"), ({"prompt": "x"}, "no known format"), ([user(), {}], "Message 1")],
)
def test_bad_input_is_named(content, problem):
    with pytest.raises(FormatError, match=problem):
        count_tokens(content)


@pytest.mark.parametrize("limit", ["1e999", "NaN"])
def test_an_output_limit_that_is_not_finite_is_a_clear_error(limit):
    with pytest.raises(FormatError, match="must be finite"):
        count_tokens({"messages": [], "max_tokens": json.loads(limit)})


@pytest.mark.parametrize("given", [{"model": 5}, {"format": ["chat"]}])
def test_a_name_that_is_not_a_string_is_a_clear_error(given):
    with pytest.raises(CtxfoldError, match=r"must be a string|no format named"):
        count_tokens({"input": "hi"}, **given)
