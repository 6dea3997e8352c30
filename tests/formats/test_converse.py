"""Bedrock's Converse, judged by botocore's own model of the service."""

import base64
import json

import pytest

from ctxfold import Context, count_tokens, formats
from ctxfold.messages import Usage
from tests.support.dialects import DIALECTS, PIXEL
from tests.support.fake_provider import check
from tests.support.needs import missing
from tests.support.runs import SYSTEM, TASK, output

try:
    from botocore.session import get_session
    from botocore.validate import validate_parameters
except ImportError:
    missing("botocore is not installed.")

API, DIALECT = formats.named("converse"), DIALECTS["converse"]()
SHAPE = get_session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
PNG = base64.b64decode(PIXEL) + b"\xfb\xff\xfe" * 2  # so that the two alphabets of base64 differ
POINT = {"cachePoint": {"type": "default"}}


def said(role, *content):
    return {"role": role, "content": list(content)}


def picture(data=PNG):
    return {"image": {"format": "png", "source": {"bytes": data}}}


def document(name, text, format="txt"):
    return {"document": {"name": name, "format": format, "source": {"bytes": text.encode()}}}


def steps(count):
    return [
        message
        for number in range(count)
        for message in (
            said("assistant", {"toolUse": {"toolUseId": f"t{number}", "name": "bash", "input": {"bytes": "ls"}}}),
            *DIALECT.results([(f"t{number}", output(f"row{number}"))]),
        )
    ]


def fitted(messages, context=None, **fields):
    context = context or Context(budget=3_000, store=":memory:")
    sent = context.fit_request(DIALECT.body(SYSTEM, messages) | fields)
    validate_parameters(sent, SHAPE)
    assert check("converse", sent) == []
    assert context.report.folds
    return sent["messages"]


@pytest.mark.parametrize("data", [PNG, base64.b64encode(PNG).decode()], ids=["boto3", "JSON"])
def test_a_message_that_is_written_again_has_its_media_as_the_caller_gave_them(data, tmp_path):
    asked = said("user", {"text": "Now make the chart look like this one, please."}, picture(data))
    history = [DIALECT.user(TASK), said("assistant", {"text": "Found it."}), asked, *steps(30)]
    for _ in ("folded", "replayed from the store"):
        view = fitted(history, Context(budget=3_000, store=tmp_path / "store.db", strategy="truncate"))
        assert asked in view and not any(message is asked for message in view)


def test_bytes_their_base64_and_cache_points_are_the_same_message():
    spellings = [said("user", picture()), said("user", picture(base64.b64encode(PNG).decode()), POINT)]
    assert API.identity(formats.plain(spellings[0])) == API.identity(spellings[1])


def test_cache_points_are_carried_through_a_fold():
    history = [DIALECT.user(TASK), *steps(30)]
    history[-1]["content"].append(POINT)
    view = fitted(history, system=[{"text": SYSTEM}, POINT])
    assert view[-1] is history[-1]
    assert 2 <= json.dumps(view).count("cachePoint") <= 3


def test_a_cache_point_follows_neither_a_document_nor_reasoning():
    text, sheet = {"text": "Sum it."}, document("sales", "1,2", "csv")
    assert API.marked(said("user", text, sheet), POINT) == said("user", text, POINT, sheet)
    thought = said("assistant", {"reasoningContent": {"redactedContent": "AAAA"}})
    assert API.marked(thought, POINT) == thought


def test_a_guarded_text_that_is_shrunk_stays_guarded():
    guarded = {"guardContent": {"text": {"text": output("pasted", 900), "qualifiers": ["query"]}}}
    [[block]] = [message["content"] for message in fitted([said("user", guarded)])]
    assert block["guardContent"]["text"]["qualifiers"] == ["query"]
    assert "shrunk to excerpts" in block["guardContent"]["text"]["text"]


def test_a_document_never_loses_the_text_that_must_go_with_it():
    message = API.read(formats.plain(said("user", {"text": "Read it."}, document("notes", "Hello"))))
    assert check("converse", {"messages": [API.write(message.with_parts(message.parts[1:]))]}) == []


def test_a_system_tool_is_answered_within_the_reply():
    call = {"toolUse": {"toolUseId": "g", "name": "nova_grounding", "input": {}}}
    reply = API.read(said("assistant", call, {"toolResult": {"toolUseId": "g", "content": [{"json": {"a": 1}}]}}))
    assert (reply.role, [part.kind for part in reply.parts]) == ("assistant", ["server_call", "server_result"])


def test_a_request_counts_as_the_one_that_bedrock_makes_of_it():
    claude, thinking = DIALECTS["anthropic"](), {"thinking": {"type": "enabled", "budget_tokens": 1_024}}
    counts = []
    for dialect in (claude, DIALECT):
        history = [dialect.user(TASK, image=True)]
        history += dialect.reply("Looking.", [("a", "ls")], "Hm.", dialect.body(SYSTEM, history))
        body = dialect.body(SYSTEM, history + dialect.results([("a", output("row"))]))
        if dialect is claude:
            body |= {"tool_choice": {"type": "any"}, **thinking}
        else:
            body["toolConfig"] = {"tools": [*body["toolConfig"]["tools"], POINT], "toolChoice": {"any": {}}}
            body["additionalModelRequestFields"] = thinking
        counts.append(count_tokens(body, claude.model))
    assert counts[0] == counts[1]


def test_a_text_document_counts_as_its_text():
    text = output("row", 200)
    assert 0 < count_tokens([said("user", document("rows", text))], "gpt-4o") - count_tokens(text) < 20


def test_plain_turns_are_recognised_whatever_the_model():
    assert formats.detect({}, [DIALECT.user(TASK)], "claude-opus-5-5") is API


def test_a_managed_prompt_needs_no_messages():
    body = {"modelId": "arn:aws:bedrock:us-east-1:123456789012:prompt/ABCDEFGHIJ", "promptVariables": {}}
    assert Context(budget=3_000, store=":memory:").fit_request(body) == body


def test_usage_includes_the_cache():
    usage = {"inputTokens": 5, "outputTokens": 7, "cacheReadInputTokens": 100, "cacheWriteInputTokens": 30}
    usage["cacheDetails"] = [{"ttl": "1h", "inputTokens": 20}, {"ttl": "5m", "inputTokens": 10}]
    for holder in ({"usage": usage}, {"metadata": {"usage": usage}}):
        assert formats.read_charges(holder) == [(Usage(135, 100, 30, 7), 20)]


def test_every_block_in_the_service_model_is_known():
    def sample(shape):
        if shape.type_name == "structure":
            members = list(shape.members.items())
            return {name: sample(member) for name, member in members[: 1 if shape.is_tagged_union else None]}
        if shape.type_name == "list":
            return [sample(shape.member)]
        return next(iter(getattr(shape, "enum", ())), {"boolean": True, "integer": 0}.get(shape.type_name, "AAAA"))

    opaque = set()
    for name, shape in SHAPE.members["messages"].member.members["content"].member.members.items():
        raw = said("assistant", {"text": "So."}, {name: sample(shape)})
        message = API.read(raw)
        opaque |= {name for _ in message.only("opaque")}
        assert API.identity(API.write(message))["content"] == API.identity(raw)["content"]
    assert opaque == {"toolAddition", "toolRemoval"}
