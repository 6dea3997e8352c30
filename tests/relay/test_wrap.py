"""`wrap`, and clients that count, compact and resume for themselves."""

import gc
import threading
import time

import httpx2
import pytest

from ctxfold import CtxfoldError, wrap
from tests.relay.agents import AGENTS, APIS
from tests.relay.harness import RECALL, Reader, eventually, long_chat, posts, read_file, secret
from tests.support.fake_provider import FakeProvider, Reply


def run(fake, api, steps, task="Read every file.", client=None, **settings):
    agent = AGENTS[api](client or wrap(AGENTS[api].connect(fake.url), budget=4_000, **settings), read_file, task=task)
    for _ in range(steps):
        agent.step()
    return agent


@pytest.mark.parametrize("api", APIS)
def test_the_original_is_left_alone_and_either_can_outlive_the_other(api):
    with FakeProvider() as fake:
        original = AGENTS[api].connect(fake.url)
        wrap(original, budget=4_000)
        gc.collect()
        run(fake, api, 1, client=original)
        wrapped, original = wrap(original, budget=4_000), None
        gc.collect()
        run(fake, api, 1, client=wrapped)
    assert [asked.tools for asked in posts(fake)] == [["read"], ["read", RECALL]]


def test_the_context_is_exposed_for_each_threads_own_conversation():
    with FakeProvider() as fake:
        client = wrap(AGENTS["chat"].connect(fake.url), budget=2_000)
        client.context.pin("Never change the schema.")
        client.chat.completions.create(**long_chat())
        other = threading.Thread(target=lambda: client.chat.completions.create(**long_chat(1)))
        other.start()
        other.join()
    assert client.context.report.folded
    assert client.context.search(f"secret {secret('17')}")[0].ref == 36
    assert "Never change the schema." in posts(fake)[0].text


def test_the_users_own_http_client_and_other_endpoints_still_work():
    seen = []
    with FakeProvider(pages={"/v1/files": {"data": []}}) as fake:
        http = httpx2.Client(event_hooks={"request": [seen.append]}, headers={"x-team": "red"})
        client = wrap(AGENTS["chat"].connect(fake.url, http_client=http), budget=2_000).with_options(timeout=30)
        raw = client.chat.completions.with_raw_response.create(**long_chat())
        assert list(client.files.list()) == []
    assert (raw.headers["x-ctxfold-folds"], raw.parse().choices[0].message.content) == ("1", "Done.")
    assert len(seen) == len(fake.asked) and posts(fake)[0].headers["x-team"] == "red"


def test_leaving_a_stream_closes_the_upstreams():
    with FakeProvider(lambda asked: Reply("word " * 2000), pace=lambda asked, _: time.sleep(0.005)) as fake:
        client = wrap(AGENTS["chat"].connect(fake.url), budget=2_000)
        with client.chat.completions.create(**long_chat(), stream=True) as stream:
            next(stream)
        eventually(lambda: posts(fake)[0].hung_up)


def test_a_client_that_cannot_be_wrapped_is_refused():
    with pytest.raises(CtxfoldError, match="not object"):
        wrap(object(), budget=2_000)


def test_a_copy_is_wrapped_too_and_a_second_wrap_replaces_the_first():
    with FakeProvider() as fake:
        client = wrap(AGENTS["chat"].connect(fake.url), budget=2_000)
        copy = client.with_options(timeout=30).copy(http_client=httpx2.Client())
        copy.chat.completions.create(**long_chat())
        wrap(client, budget=50_000, recall=False).chat.completions.create(**long_chat())
    assert copy.context is client.context and copy.context.report.folded
    assert posts(fake)[1].body == long_chat()


def test_anthropics_count_is_of_the_view_that_will_be_sent():
    with FakeProvider(Reader(40)) as fake:
        agent = run(fake, "anthropic", 25)
        request = {name: value for name, value in agent.request.items() if name != "max_tokens"}
        counted = agent.client.messages.count_tokens(**request).input_tokens
        before = len(fake.asked)
        agent.step()
    assert (counted, fake.problems) == (fake.asked[before].tokens, [])


def test_a_count_of_one_text_is_of_all_of_it():
    with FakeProvider() as fake:
        client = wrap(AGENTS["anthropic"].connect(fake.url), budget=2_000)
        messages = [{"role": "user", "content": read_file("a") * 100}]
        assert client.messages.count_tokens(model="claude-opus-5", messages=messages).input_tokens > 20_000


def test_a_history_past_the_window_can_be_compacted_and_continued():
    with FakeProvider(Reader(40), window=6_000) as fake:
        agent = run(fake, "responses", 30)
        compacted = agent.client.responses.compact(model="gpt-5", input=agent.history)
        agent.history = [*compacted.output, agent.user("Go on.")]
        assert agent.step()
    assert {asked.status for asked in posts(fake)} == {200}


def test_a_history_on_the_server_is_left_alone():
    body = {
        "model": "gpt-5",
        "previous_response_id": "resp_1",
        "input": "More.",
        "tools": [{"type": "function", "name": "a"}],
    }
    with FakeProvider() as fake:
        wrap(AGENTS["responses"].connect(fake.url), budget=2_000).responses.create(**body)
    assert posts(fake)[0].body == body


@pytest.mark.parametrize("api", APIS)
def test_a_conversation_resumes_in_a_new_client_after_a_subagent(api, tmp_path):
    with FakeProvider(main := Reader(40)) as fake:
        agent = run(fake, api, 24, store=tmp_path / "a.db")
        last = fake.asked[-1]
        fake.model = Reader(40)
        run(fake, api, 6, "Check the tests.", agent.client)
        fake.model, agent.client = main, wrap(AGENTS[api].connect(fake.url), budget=4_000, store=tmp_path / "a.db")
        agent.step()
    assert "Check the tests." not in fake.asked[-1].text and fake.problems == []
    assert agent.client.context.report.folded or fake.asked[-1].messages[: len(last.messages)] == last.messages


def test_compaction_by_the_provider_is_asked_for_with_its_header():
    with FakeProvider() as fake:
        original = AGENTS["anthropic"].connect(fake.url, default_headers={"anthropic-beta": "other"})
        run(fake, "anthropic", 1, client=wrap(original, budget=60_000, compaction="provider"))
    [asked] = posts(fake)
    assert (asked.headers["anthropic-beta"], "context_management" in asked.body) == ("other,compact-2026-01-12", True)


def test_editing_what_the_context_returns_changes_no_later_request():
    with FakeProvider() as fake:
        client = wrap(AGENTS["chat"].connect(fake.url), budget=4_000)
        client.chat.completions.create(**long_chat(8))
        client.context.fold()["messages"][-1]["content"] = "Edited."
        client.chat.completions.create(**long_chat(8))
    assert client.context.history() == long_chat(8)["messages"]


def test_forgetting_empties_the_relays_memory_too():
    with FakeProvider() as fake:
        client = wrap(AGENTS["chat"].connect(fake.url), budget=4_000, owner="ann")
        client.chat.completions.create(**long_chat(2))
    (memo := client._client._relay.memo).put("a message", "its text", 8)
    client.context.open("ann").forget()
    assert memo.get("a message") is None
