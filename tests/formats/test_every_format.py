"""What all formats must do alike."""

import copy
import json
import random

import pytest

from ctxfold import formats
from ctxfold.entries import TAGS
from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.messages import Message, Part, Tool
from tests.support.fake_provider import check

AWKWARD = "naïve 数据 \ud800 \x00 <|endoftext|>"


@pytest.fixture(params=formats.FORMATS)
def api(request):
    return formats.named(request.param)


def conversation(seed=0):
    rng = random.Random(seed)
    messages = [Message.of_text("system", "Be brief."), Message.of_text("user", f"Fix it. {AWKWARD}")]
    for step in range(rng.randint(2, 8)):
        arguments = json.dumps({"path": f"{step}.py", "limit": None})
        calls = [
            Part("call", arguments, f"c{step}_{n}", rng.choice(["read", "grep"])) for n in range(rng.randint(1, 3))
        ]
        messages.append(Message("assistant", (*[Part("text", "Looking.")] * rng.randint(0, 1), *calls)))
        messages += [Message("tool", (Part("result", f"{call.id} {AWKWARD}", call.id, call.name),)) for call in calls]
        if rng.random() < 0.3:
            messages += [Message.of_text("assistant", "Done."), Message.of_text("user", "Go on.")]
    return messages


def read_all(api, body):
    request = api.unpack(body)
    system = [Message("system", request.system)] if request.system else []
    return system + [api.read(raw) for raw in request.messages]


def listed_messages(api, seed=0):
    return [api.read(raw) for raw in api.listed(formats.convert(conversation(seed), api))]


def gist(messages):
    return [(message.role, part.kind, part.id, part.readable) for message in messages for part in message.parts]


@pytest.mark.parametrize("seed", range(20))
def test_a_converted_conversation_is_accepted_and_reads_back(api, seed):
    body = formats.convert(conversation(seed), api)
    assert check(api.name, body) == []
    assert formats.detect(body, formats.listed(body)) is api
    assert formats.detect({}, formats.listed(body)) is api
    assert gist(read_all(api, body)) == gist(conversation(seed))
    for other in formats.FORMATS:
        assert formats.convert(read_all(api, body), other) == formats.convert(conversation(seed), other)


def test_conversion_gives_each_call_an_id_of_its_own(api):
    call, result = Part("call", "not json", "fs.read:0", "read"), Part("result", "x", "fs.read:0")
    step = [Message("assistant", (call, call)), Message("tool", (result, result))]
    body = formats.convert([Message.of_text("user", "Go."), *step, *step], api.name)
    assert check(api.name, body) == []
    assert len({part.id for message in read_all(api, body) for part in message.only("call")}) == 4


def test_edits_are_written_and_unknown_fields_kept(api):
    for message in listed_messages(api):
        raw = {**message.raw, "vendor": {"x": None}, **dict.fromkeys(TAGS, "high")}
        before = copy.deepcopy(raw)
        read = api.read(raw)
        assert api.write(read) == {**message.raw, "vendor": {"x": None}}
        edited = read.with_parts([part.saying('{"path": "…"}') for part in read.parts])
        written = api.write(edited)
        assert gist([api.read(written)]) == gist([edited])
        assert written["vendor"] == {"x": None}
        assert TAGS.isdisjoint(written)
        assert raw == before


def test_identity_ignores_tags_and_nulls_but_not_arguments(api):
    for message in listed_messages(api):
        assert api.identity({**message.raw, **dict.fromkeys(TAGS, 1), "name_": None}) == api.identity(message.raw)
        if message.only("call"):
            no_null = [part.saying(part.text.replace(', "limit": null', "")) for part in message.parts]
            assert api.identity(api.write(message.with_parts(no_null))) != api.identity(message.raw)


def test_identity_copies_nothing_when_there_is_nothing_to_strip(api):
    raw = api.write(Message.of_text("user", "Hello"))
    raw.pop("type", None)
    assert api.identity(raw) is raw


@pytest.mark.parametrize("seed", range(20))
def test_the_validator_agrees_with_the_provider_on_a_lost_message(api, seed):
    messages = listed_messages(api, seed)
    assert formats.problems(api, messages) == []
    for index, message in enumerate(messages):
        if message.only("call", "result"):
            broken = messages[:index] + messages[index + 1 :]
            assert check(api.name, api.body([one.raw for one in broken]))
            assert formats.problems(api, broken)


def test_a_message_of_another_format_is_refused(api):
    for other in set(formats.FORMATS.values()) - {api}:
        for message in listed_messages(other):
            if message.only("call", "result"):
                with pytest.raises(FormatError, match="mixed"):
                    api.read(message.raw)


def test_ordinary_parts_carry_text(api):
    assert all(api.carries_text(part) for message in listed_messages(api) for part in message.parts)


def test_an_offered_tool_is_found_again(api):
    tool = api.tool(Tool("recall", "Bring a step back.", {"type": "object", "properties": {}}))
    assert api.tool_names(api.unpack(api.body([], tools=[tool]))) == {"recall"}
    assert formats.detect({"tools": [tool]}, []) is api


def test_a_system_prompt_given_apart_stays_out_of_the_list(api):
    request = api.unpack(api.body([], system="Be brief."))
    assert ([part.text for part in request.system], request.messages) == (["Be brief."], [])


def places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield value, key
        yield from places(child)


@pytest.mark.parametrize("junk", [None, 7, True, "", "x", [], [None], [[]], [{}], {}, {"type": []}], ids=repr)
def test_a_damaged_request_is_read_or_refused_clearly(api, junk):
    body = formats.convert(conversation(2), api) | {"tools": [api.tool(Tool("t", "d", {}))], "model": "m"}
    refusals = 0
    for holder, key in list(places(body)):
        holder[key], sound = junk, holder[key]
        try:
            formats.detect(body, formats.listed(body))
            request = api.unpack(body)
            api.tool_names(request)
            for raw in request.messages:
                api.write(api.read(raw))
                api.identity(raw)
        except CtxfoldError:
            refusals += 1
        holder[key] = sound
    assert refusals
