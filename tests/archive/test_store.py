import json
import random

import pytest

from ctxfold.archive import Head, MissingParent, Record, Scope, decode, encode
from ctxfold.errors import FormatError, StoreError
from tests.support.branches import branches, links_of, said, save

ANN, TRIP, BOB = Scope("ann", ""), Scope("ann", "trip"), Scope("bob", "")


def rows(archive, table):
    return archive._read(f"SELECT count(*) FROM ctxfold_{table}")[0][0]


@pytest.mark.parametrize("value", ["\ud800", "\ud83d\ude00", "a\0b", "中文😀", 10**400, -0.0, {"z": 1, "a": [None]}])
def test_values_round_trip_exactly(value):
    assert ascii(decode(encode(value))) == ascii(value)


def test_what_is_not_json_is_refused():
    with pytest.raises(FormatError, match="set"):
        encode({"content": {1}})
    with pytest.raises(StoreError, match="damaged"):
        decode(b'{"role": ')


def test_an_empty_store_reads_as_empty(archive):
    archive.ping()
    archive.forget("ann")
    assert archive.heads() == archive.chain(ANN, b"x") == archive.records(ANN, [b"x"]) == []
    assert (archive.expire(0), archive.files("ann")) == (0, {})


def test_a_history_comes_back_with_its_system_messages_first(archive):
    head = save(archive, ANN, ["a", "b"], system=["rules", "more"])
    [stored] = archive.heads()
    assert stored._replace(updated=0.0) == head
    assert archive.history(stored) == [said("rules", "system"), said("more", "system"), said("a"), said("b")]
    assert archive.chain(ANN, head.tip) == links_of(ANN, ["a", "b"])
    assert archive.chain(BOB, head.tip) == []


def test_a_history_may_be_only_system_messages(archive):
    save(archive, TRIP, [], system=["rules"])
    assert branches(archive) == [["rules"]]
    save(archive, TRIP, ["a"], system=["rules"])
    assert branches(archive) == [["rules", "a"]]


def test_a_head_replaces_the_one_it_extends_but_not_a_sibling(archive):
    save(archive, ANN, "ab")
    save(archive, ANN, "abc", start=2)
    save(archive, ANN, "abcd")
    save(archive, ANN, "abx", start=1)
    assert branches(archive) == [list("abx"), list("abcd")]


def test_each_message_is_stored_once_for_its_owner(archive):
    save(archive, ANN, "aba", system=["rules"])
    save(archive, TRIP, "ba", system=["rules"])
    assert rows(archive, "messages") == 3
    save(archive, BOB, "a")
    assert rows(archive, "messages") == 4


def test_names_are_only_text(archive):
    scope = Scope("o'; --\0\ud800" + random.Random(0).randbytes(5000).hex(), "%s ? 会话")
    save(archive, scope, ["\0\udfff"], records=[Record(b"n", "?\0", b"\xff")])
    assert [head.scope for head in archive.heads(*scope)] == [scope]
    assert branches(archive) == [["\0\udfff"]]
    assert archive.records(scope, [b"n"]) == [Record(b"n", "?\0", b"\xff")]


def test_heads_are_filtered_by_owner_and_conversation(archive):
    for scope, text in [(ANN, "a"), (TRIP, "t"), (BOB, "b")]:
        save(archive, scope, text)
    assert branches(archive, "ann") == [["t"], ["a"]]
    assert branches(archive, "ann", "") == [["a"]]
    assert branches(archive, None, "") == [["b"], ["a"]]
    assert branches(archive, "") == []


def test_the_first_record_in_a_slot_wins(archive):
    assert archive.commit(ANN, records=[Record(b"n", "view", b"first")]) == [b"first"]
    later = [Record(b"n", "view", b"second"), Record(b"n", "pins", b"p", b"tip")]
    assert archive.commit(ANN, records=later) == [b"first", b"p"]
    assert archive.records(ANN, [b"m", b"n"]) == [later[1], Record(b"n", "view", b"first")]
    assert archive.records(BOB, [b"n"]) == []


def test_long_branches_and_many_nodes(archive):
    texts = list(map(str, range(1200)))
    records = [Record(link.key, "view", link.message) for link in links_of(ANN, texts)]
    save(archive, ANN, texts, records=records[::7])
    assert branches(archive) == [texts]
    assert archive.records(ANN, [record.node for record in records]) == records[::7]


def test_a_commit_on_a_missing_parent_stores_nothing(archive):
    with pytest.raises(MissingParent):
        save(archive, ANN, "abc", start=1, records=[Record(b"n", "view", b"v")])
    with pytest.raises(MissingParent):
        archive.commit(ANN, head=Head(ANN, b"gone", 1, "chat"))
    assert [rows(archive, table) for table in ("scopes", "messages", "links", "heads", "records")] == [0] * 5


def test_a_commit_that_fails_halfway_stores_nothing(archive):
    with pytest.raises(StoreError):
        save(archive, ANN, "ab", records=[Record(b"n", "view", None)])
    assert rows(archive, "messages") == 0
    save(archive, ANN, "ab")
    assert branches(archive) == [["a", "b"]]


def test_export_is_plain_json(archive):
    save(archive, TRIP, "ab", records=[Record(b"n", "pins", encode(["keep"])), Record(b"n", "raw", b"\xff")])
    save(archive, BOB, ["not hers"])
    with archive.editing_files("ann") as files:
        files["/memories/a"] = "likes tea"
    exported = json.loads(json.dumps(archive.export("ann")))
    assert [each["messages"] for each in exported["conversations"]] == [[said("a"), said("b")]]
    assert [record["value"] for record in exported["records"]] == [["keep"], {"hex": "ff"}]
    assert exported["memory"] == {"/memories/a": "likes tea"}
    assert archive.export("ann", "other") == {"owner": "ann", "conversations": [], "records": [], "memory": {}}


def test_forgetting_a_conversation_spares_what_others_share(archive):
    trip = save(archive, TRIP, ["shared", "private"], system=["rules"], records=[Record(b"n", "view", b"v")])
    save(archive, ANN, ["shared"], system=["rules"])
    archive.forget("ann", "trip")
    assert branches(archive) == [["rules", "shared"]]
    assert archive.history(trip) == archive.records(TRIP, [b"n"]) == []
    assert rows(archive, "messages") == 2


def test_forgetting_an_owner_spares_other_owners(archive):
    for scope in (ANN, TRIP, BOB):
        save(archive, scope, "a", records=[Record(b"n", "view", b"v")])
        with archive.editing_files(scope.owner) as files:
            files["/memories/a"] = "note"
    archive.forget("ann")
    assert [head.scope for head in archive.heads()] == [BOB]
    assert [rows(archive, table) for table in ("scopes", "messages", "links", "records", "files")] == [1] * 5


def test_expiry_removes_only_what_idle_heads_alone_reach(archive, wait):
    shared, idle = (link.key for link in links_of(ANN, "ab"))
    save(archive, ANN, "ab", records=[Record(b"1", "view", b"kept", shared), Record(b"2", "view", b"lost", idle)])
    save(archive, BOB, "z")
    wait(100)
    save(archive, ANN, "ax")
    save(archive, ANN, "ab", start=2)
    wait(100)
    archive.commit(ANN, head=Head(ANN, links_of(ANN, "ax")[-1].key, 2, "chat"))
    assert archive.expire(50) == 2
    assert branches(archive) == [["a", "x"]]
    assert [record.value for record in archive.records(ANN, [b"1", b"2"])] == [b"kept"]
    assert [rows(archive, table) for table in ("scopes", "messages", "links")] == [1, 2, 2]


def test_records_without_a_tip_expire_by_age_unless_their_named_conversation_is_live(archive, wait):
    for scope in (ANN, TRIP):
        archive.commit(scope, records=[Record(b"old", "pins", b"v")])
    wait(100)
    for scope in (ANN, TRIP):
        save(archive, scope, "a", records=[Record(b"new", "pins", b"v")])
    archive.expire(50)
    assert [record.node for record in archive.records(ANN, [b"old", b"new"])] == [b"new"]
    assert [record.node for record in archive.records(TRIP, [b"old", b"new"])] == [b"old", b"new"]
    wait(100)
    archive.expire(50)
    assert rows(archive, "records") == 0


@pytest.mark.parametrize("seed", range(3))
def test_random_use_matches_a_plain_model(archive, wait, seed):
    rng, now = random.Random(seed), 0
    heads = {}  # (scope, texts) -> when it was last committed
    for _ in range(120):
        scope, action = rng.choice([ANN, TRIP, BOB]), rng.random()
        if action < 0.05:
            archive.forget(*scope)
            heads = {key: when for key, when in heads.items() if key[0] != scope}
        elif action < 0.15:
            archive.expire(10_500)
            heads = {key: when for key, when in heads.items() if now - when < 10_500}
        else:
            texts = "".join(rng.choices("ab", k=rng.randint(1, 6)))
            known = [old for where, old in heads if where == scope]
            stored = max(n for n in range(len(texts) + 1) if not n or any(old[:n] == texts[:n] for old in known))
            save(archive, scope, texts, start=rng.randint(0, stored))
            heads.pop((scope, texts[:stored]), None)
            heads[scope, texts] = now
        wait(1000)
        now += 1000
        assert branches(archive) == [list(texts) for _, texts in reversed(heads)]
    assert rows(archive, "messages") == len({(scope.owner, text) for scope, texts in heads for text in texts})


def test_a_proxy_expires_only_what_no_program_has_stored(archive, wait):
    save(archive, ANN, "ab", records=[Record(b"theirs", "usage", b"v")])
    save(archive, ANN, "cd")
    archive.is_proxys = True
    save(archive, ANN, "abx", records=[Record(b"ours", "hidden", b"v", b"a link that was never stored")])
    save(archive, ANN, "cd")
    save(archive, BOB, "z")
    wait(100)
    assert archive.expire(50) == 2
    assert sorted(branches(archive)) == [["a", "b"], ["c", "d"]]
    assert [record.node for record in archive.records(ANN, [b"theirs", b"ours"])] == [b"theirs"]
    assert [rows(archive, table) for table in ("scopes", "messages")] == [1, 4]
