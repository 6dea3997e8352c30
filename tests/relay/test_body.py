"""A body that is read with a memo means what `json` says it means."""

import json
import random

import pytest

from ctxfold.errors import FormatError
from ctxfold.relay.body import Body
from ctxfold.relay.limits import MAX_DEPTH, Refusal
from ctxfold.relay.memo import Memo

TEXTS = ["", "a", "数据", "😀", "\ud83d", '"],{', "same opening " * 30, "很长" * 700]


def value(chance, depth=0):
    match chance.randrange(5 if depth < 3 else 3):
        case 0 | 1:
            return "".join(chance.choices(TEXTS, k=2))
        case 2:
            return chance.choice([None, True, 1, 1.5, 10**300, 10**301])
        case 3:
            return [value(chance, depth + 1) for _ in range(chance.randrange(3))]
    return {chance.choice(TEXTS): value(chance, depth + 1) for _ in range(chance.randrange(3))}


def written(chance, fields):
    style = {"ensure_ascii": chance.random() < 0.3, "indent": chance.choice([None, None, 1])}
    return json.dumps(fields, **style).encode(errors="backslashreplace")


@pytest.mark.parametrize("size", [0, 3_000, 10**7])
def test_a_growing_and_edited_history_is_read_and_written_as_without_a_memo(size):
    chance, memo, messages = random.Random(size), Memo(size), []
    for _ in range(150):
        messages = [*messages[-30:], {"content": value(chance)}]
        messages[chance.randrange(len(messages))] = value(chance)
        fields = {"模型": value(chance), "messages": messages, "tools": value(chance)}
        body = Body(content := written(chance, fields), "", memo, "ann")
        assert body.fields == json.loads(content)
        view = [{"content": "log"}, *body.fields["messages"][-3:]]
        sent = body.changed_to(body.fields | {"messages": view})
        assert json.loads(sent) == json.loads(content) | {"messages": view}
        fresh = Body(content, "", Memo(size), "ann")
        assert sent == fresh.changed_to(fresh.fields | {"messages": [view[0], *fresh.fields["messages"][-3:]]})


def test_a_damaged_body_is_refused_although_its_pieces_are_known():
    content, memo = json.dumps({"a": [{"b": "c" * 300}, {}, 1], "d": "e"}).encode(), Memo(10**6)
    Body(content, "", memo, "")
    for at in range(len(content)):
        for damaged in (content[:at], content[:at] + content[at + 1 :], content[:at] + b"," + content[at:]):
            try:
                expected = json.loads(damaged)
            except ValueError:
                with pytest.raises(FormatError):
                    Body(damaged, "", memo, "")
            else:
                assert Body(damaged, "", memo, "").fields == expected


def test_a_message_is_parsed_once_for_its_owner_until_the_memo_is_cleared():
    content, memo = json.dumps({"messages": [{"content": "Hello."}]}).encode(), Memo(10**6)
    first, again, others = (Body(content, "", memo, owner).fields["messages"][0] for owner in ("ann", "ann", "bob"))
    memo.clear()
    assert first is again and first is not others and first is not Body(content, "", memo, "ann").fields["messages"][0]


@pytest.mark.parametrize("size", [0, 10**6])
def test_depth_counts_from_the_top_of_the_body(size):
    def nested(depth):
        return b'{"messages":[{"a":%s%s}]}' % (b"[" * (depth - 3), b"]" * (depth - 3))

    Body(nested(MAX_DEPTH), "", Memo(size), "")
    with pytest.raises(Refusal):
        Body(nested(MAX_DEPTH + 1), "", Memo(size), "")


def test_new_items_that_python_takes_for_equal_are_written_apart():
    body = Body(b'{"messages":[]}', "", Memo(), "")
    items = [{"a": 1}, {"a": True}, {"a": 1.0}, {"a": "1"}, ["a", 1], {"a": [1]}, {"a": {}}, {"a": []}]
    assert body.changed_to({"messages": items}) == json.dumps({"messages": items}, separators=(",", ":")).encode()
