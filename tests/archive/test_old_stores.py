"""Stores that each schema and each release wrote (see stores/) must keep working."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ctxfold import Context, formats, wrap
from ctxfold.archive import Scope, open_archive
from ctxfold.archive.model import id_of, scope_id
from ctxfold.archive.schema import MIGRATIONS
from ctxfold.relay.held_text import HeldText
from ctxfold.relay.routes import APIS
from tests.archive.stores import release
from tests.relay.agents import AGENTS
from tests.relay.harness import posts, read_file
from tests.support.fake_provider import FakeProvider, check
from tests.support.runs import call, result, steps, user

STORES = Path(__file__).parent / "stores"


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_an_old_store_opens_recalls_and_goes_on(version, tmp_path):
    original = STORES / f"schema-{version}.db"
    history = json.loads(original.with_suffix(".json").read_text())
    store = shutil.copy(original, tmp_path)
    with Context("gpt-4o", 1500, store=store, owner="ann", conversation="orders") as context:
        assert context.history() == history
        assert context.recall(5) == history[5]["content"]
        assert context.archive.files("ann") == {"/memories/ann": "喝茶"}
        view = context.fit([*history, {"role": "assistant", "content": "Done."}, {"role": "user", "content": "Thanks"}])
        assert "Never refund twice." in json.dumps(view) and context.report.folds


@pytest.fixture(params=sorted(STORES.glob("release-*.db")), ids=lambda path: path.stem)
def released(request, tmp_path):
    return shutil.copy(request.param, tmp_path), json.loads(request.param.with_suffix(".json").read_text())


@pytest.mark.parametrize("case", release.SETTINGS)
def test_a_released_view_comes_back_byte_for_byte(released, case):
    store, cases = released
    with release.context_for(case, store) as context:
        assert json.dumps(context.fit_request(cases[case]["given"])) == json.dumps(cases[case]["sent"])
        assert not context.report.folded and context.history() == cases[case]["history"]
        assert [task.id for task in context.tasks] == ["late"] * (case == "tasks")


@pytest.mark.parametrize("case", ["chat", "fed back", "summary", "tasks", "preset", "chain"])
def test_a_released_conversation_folds_again(released, case):
    store, cases = released
    given, new = cases[case]["given"], steps(12, "later")
    with release.context_for(case, store) as context:
        sent = context.fit_request(given | {"messages": given["messages"] + new})
        assert context.report.folded and check("chat", sent) == []
        assert context.history() == cases[case]["history"] + new


@pytest.mark.parametrize("api", release.RELAYED)
def test_released_hidden_rounds_come_back(released, api):
    store, cases = released
    with FakeProvider() as fake:
        agent = AGENTS[api](wrap(AGENTS[api].connect(fake.url), budget=2_500, store=store), read_file, False)
        sent = cases[f"relayed {api}"]["sent"]
        agent.history, agent.model = cases[f"relayed {api}"]["given"], sent.get("model")
        agent.step()
    [asked] = posts(fake)
    # Beside strict tools, as this Chat agent's are, ours is now strict too.
    assert asked.body == sent | ({"tools": asked.body["tools"]} if api == "chat" else {})
    assert sum("ctxfold_hidden" in message for message in agent.client.context.history()) >= 8


def test_what_a_proxy_stored_in_schema_1_still_expires(tmp_path):
    store, proxys = shutil.copy(STORES / "schema-1.db", tmp_path), f"key-{'0a' * 16}/bob"
    with closing(sqlite3.connect(store)) as old, old:
        for owner in (proxys, "key-accounts"):
            scope = scope_id(Scope(owner, ""))
            old.execute("INSERT INTO ctxfold_scopes VALUES (?, ?, ?, ?, 1)", (scope, id_of(owner), owner.encode(), b""))
            old.execute("INSERT INTO ctxfold_heads VALUES (?, ?, 0, 'chat', ?, 1)", (scope, b"", b""))
    with open_archive(store) as archive:
        archive.is_proxys = True
        assert archive.expire(0) == 1
        assert {head.scope.owner for head in archive.heads()} == {"ann", "key-accounts"}


@pytest.mark.parametrize("system", ["The card is 4417-1234.", "You serve Bob."])
def test_a_released_hidden_round_returns_only_to_a_request_that_holds_its_text(system):
    request = formats.named("chat").unpack({"messages": [{"role": "system", "content": system}, user("My card?")]})
    recalled = [call("r", name="ctxfold_recall", arguments={"pattern": "card"})]
    recalled.append(result("r", "#0 line 1: The card is 4417-1234.\n#1 line 1: My card?"))
    assert HeldText(APIS["chat"], request).covers(recalled, []) == ("4417" in system)
