"""Stores that each schema and each release wrote (see stores/) must keep working."""

import json
import shutil
from pathlib import Path

import pytest

from ctxfold import Context, wrap
from ctxfold.archive.schema import MIGRATIONS
from tests.archive.stores import release
from tests.relay.agents import AGENTS
from tests.relay.harness import posts, read_file
from tests.support.fake_provider import FakeProvider, check
from tests.support.runs import steps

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
        agent.history = cases[f"relayed {api}"]["given"]
        agent.step()
    assert [asked.body for asked in posts(fake)] == [cases[f"relayed {api}"]["sent"]]
    assert sum("ctxfold_hidden" in message for message in agent.client.context.history()) >= 8
