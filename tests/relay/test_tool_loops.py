"""The official SDKs against the strict fake, through the proxy and through `wrap`."""

import asyncio
import re
from contextlib import contextmanager
from itertools import pairwise

import pytest

from ctxfold import wrap
from tests.relay.agents import AGENTS, APIS
from tests.relay.harness import RECALL, Reader, posts, proxy, read_file, recalls_at, secret
from tests.support.fake_provider import FakeProvider

BUDGET = 5_000


@pytest.fixture
def log(caplog):
    caplog.set_level("INFO", "ctxfold.relay")
    return caplog


@contextmanager
def connected(way, api, fake, is_async=False):
    if way == "wrap":
        yield wrap(AGENTS[api].connect(fake.url, is_async=is_async), budget=BUDGET)
    else:
        with proxy(fake.url, budget=BUDGET) as url:
            yield AGENTS[api].connect(url, is_async=is_async)


def check_step(agent, fake, done, calls):
    assert calls == [("read", {"path": str(done + 1)})]
    assert agent.input_tokens == fake.asked[-1].tokens
    if recalls := recalls_at(done):
        assert agent.said.endswith(f"It was {secret(str(done // 3 + recalls - 1))}.")
        assert agent.said.count("Let me look back.") == (0 if done % 10 == 3 else recalls)


def check_run(agent, fake, steps, log):
    asked = posts(fake)
    assert fake.problems == []
    assert len(asked) == steps + 1 + 4 * steps // 10  # no request was sent twice
    assert RECALL not in str(agent.history)
    assert all(each.tools == ["read", RECALL] for each in asked)
    assert max(each.tokens for each in asked) <= 1.5 * BUDGET  # the fake's count is a rough one
    breaks = [new for old, new in pairwise(asked) if new.messages[: len(old.messages)] != old.messages]
    assert 0 < len(breaks) == sum(map(int, re.findall(r"folds=(\d+)", log.text))) < steps / 3


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("way", ["proxy", "wrap"])
def test_a_hundred_steps_with_recalls_and_thinking(way, api, stream, log):
    with FakeProvider(Reader(100)) as fake, connected(way, api, fake) as client:
        agent = AGENTS[api](client, read_file, stream)
        for done in range(100):
            check_step(agent, fake, done, agent.step())
        assert (agent.step(), agent.said) == ([], "All read.")
    check_run(agent, fake, 100, log)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", APIS)
def test_async_clients(api, stream, log):
    async def run(agent):
        for done in range(30):
            check_step(agent, fake, done, await agent.astep())
        assert await agent.astep() == []
        assert agent.client.context.report.folds

    with FakeProvider(Reader(30)) as fake, connected("wrap", api, fake, is_async=True) as client:
        agent = AGENTS[api](client, read_file, stream)
        asyncio.run(run(agent))
    check_run(agent, fake, 30, log)
