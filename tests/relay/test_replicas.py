"""Replicas that share nothing but PostgreSQL."""

from contextlib import ExitStack

import anthropic
import httpx2
import pytest

from tests.relay.agents import AnthropicAgent
from tests.relay.harness import RECALL, Reader, chat, http, long_chat, posts, proxy, read_file, serve
from tests.support.fake_provider import Call, FakeProvider, Reply
from tests.support.postgres import postgres, postgres_url  # noqa: F401

STEPS, BUDGET = 45, 5_000


def test_two_replicas_send_what_one_process_does_although_one_is_killed(postgres_url):  # noqa: F811
    with FakeProvider(Reader(STEPS)) as alone, proxy(alone.url, budget=BUDGET) as url:
        agent = AnthropicAgent(AnthropicAgent.connect(url), read_file, stream=True)
        while agent.step():
            pass

    with ExitStack() as stack:
        shared = stack.enter_context(FakeProvider(model := Reader(STEPS)))
        replicas = [stack.enter_context(serve(shared.url, "--budget", BUDGET, "--store", postgres_url)) for _ in "ab"]
        victim = replicas[1][1]
        clients = [AnthropicAgent.connect(url) for url, _ in replicas]
        agent = AnthropicAgent(None, read_file, stream=True)
        for step in range(STEPS + 1):
            agent.client = clients[step % 2 if step <= 35 else 0]
            if step == 35:  # in the round after a recall, which only this replica knows of
                shared.pace = lambda *_: model.done == 36 and (victim.kill(), victim.wait())
                with pytest.raises((anthropic.APIConnectionError, httpx2.TransportError)):
                    agent.step()
                shared.pace, agent.client = lambda *_: None, clients[0]
            agent.step()
        sent = [asked.raw for asked in posts(shared)]
        assert len(sent) == len(posts(alone)) + 2
        assert list(dict.fromkeys(sent)) == [asked.raw for asked in posts(alone)]
        assert "are folded" in posts(shared)[-1].text

        agent.history.append(agent.user("Show me again."))
        for step in range(1, STEPS + 1):
            recall = Reply(calls=(Call(RECALL, {"ref": str(2 * step)}),))
            shared.model = lambda asked, recall=recall: recall if "Show me again." in asked.last else Reply("Here.")
            agent.client.messages.create(**agent.request)
            assert read_file(str(step)) in shared.asked[-1].last
    assert shared.problems == []


@pytest.mark.parametrize("strict", [False, True])
def test_while_the_store_is_down(postgres, postgres_url, strict):  # noqa: F811
    with FakeProvider() as fake, proxy(fake.url, budget=2_000, store=postgres_url, strict=strict) as url:
        postgres.stop()
        try:
            response, ready = chat(url, long_chat()), http.get(f"{url}/readyz")
        finally:
            postgres.start()
        assert ready.status_code == 503
        assert (response.status_code, response.headers["x-ctxfold-notice"]) == (
            (503, "refused") if strict else (200, "store-failed")
        )
        assert [asked.body for asked in posts(fake)] == ([] if strict else [long_chat()])
        assert chat(url, long_chat()).headers["x-ctxfold-folds"] == "1"


def test_signed_thinking_survives_an_outage(postgres, postgres_url):  # noqa: F811
    with FakeProvider(Reader(12)) as fake, proxy(fake.url, budget=BUDGET, store=postgres_url) as url:
        agent = AnthropicAgent(AnthropicAgent.connect(url), read_file)
        steps = [agent.step() for _ in range(6)]
        postgres.stop()
        try:
            steps += [agent.step() for _ in range(2)]
        finally:
            postgres.start()
        steps += [agent.step() for _ in range(5)]
    assert list(map(len, steps)) == [1] * 12 + [0]
