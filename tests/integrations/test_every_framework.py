import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from ctxfold import BudgetError, Context, CtxfoldError, count_tokens
from tests.integrations.frameworks import PAGES, LangChain, OpenAIAgents, PydanticAI, Strands, auditor, read
from tests.support.fake_provider import Failure, FakeProvider, Reply

BUDGET = 4_000
FRAMEWORKS = [LangChain, PydanticAI, OpenAIAgents, Strands]
RUNS = [
    (framework, api, ("run", "arun", "stream")[(row + column) % 3])
    for row, framework in enumerate(FRAMEWORKS)
    for column, api in enumerate(["chat", "responses", "anthropic"])
    if (framework, api) != (OpenAIAgents, "anthropic")
] + [(OpenAIAgents, "responses", "arun")]

every = pytest.mark.parametrize("framework", FRAMEWORKS)


class Forgetful(dict):
    def __setitem__(self, key, value):
        pass


def provider(framework, model=auditor):
    # Strands itself sends OpenAI's reasoning back without the ids of the items that followed it.
    return FakeProvider(model, successors=Forgetful() if framework is Strands else {})


def thoughts(asked):
    return asked.raw.count(b'"encrypted_content"') + asked.raw.count(b'"signature"')


def drive(agent, mode, prompt="Audit alpha."):
    return agent.run(prompt) if mode == "run" else asyncio.run(getattr(agent, mode)(prompt))


def assert_audited(outcome, book="alpha"):
    answer, stored = outcome
    assert answer == f"The vault word is {book[::-1]}."
    assert stored[:PAGES] == [read(book, page) for page in range(1, PAGES + 1)]


@pytest.mark.parametrize(("framework", "api", "mode"), RUNS)
def test_a_long_run_folds_and_recalls(framework, api, mode):
    fits = []
    with provider(framework) as fake:
        assert_audited(drive(framework(api, fake.url, budget=BUDGET, on_fit=fits.append), mode))
    assert not fake.problems
    assert len(fits) == len(fake.asked)
    assert fits[-1].report.folds >= 2
    assert max(count_tokens(asked.body) for asked in fake.asked) <= BUDGET
    assert all(b"ctxfold_source" not in asked.raw and b"ctxfold_piece" not in asked.raw for asked in fake.asked)
    for (before, after), fit in zip(pairwise(fake.asked), fits[1:], strict=True):
        assert (after.messages[: len(before.messages)] == before.messages) != fit.report.folded
    logs = [text for asked in fake.asked for text in map(str, asked.messages) if "are folded" in text]
    assert any("call_id" in log or "tool_use_id" in log for log in logs)
    if api != "chat":
        assert any("are folded" in asked.text and thoughts(asked) for asked in fake.asked)


@every
def test_what_fits_is_sent_as_the_framework_made_it(framework):
    with provider(framework) as fake:
        assert_audited(framework("responses", fake.url, budget=100_000).run("Audit alpha."))
    assert all(read("alpha", page) in fake.asked[-1].text for page in range(1, PAGES + 1))
    assert thoughts(fake.asked[-1]) == len(fake.asked) - 1


@every
def test_the_system_prompt_and_tools_are_counted(framework):
    with FakeProvider(auditor) as fake, pytest.raises(BudgetError) as refusal:
        framework("chat", fake.url, budget=300).run("Audit alpha.")
    assert refusal.value.breakdown["system"] > 160
    assert refusal.value.breakdown["tools"] > 150
    assert not fake.asked


@every
def test_reported_usage_corrects_the_count(framework):
    with FakeProvider(auditor, count=lambda text: len(text) // 2) as fake:
        assert_audited(framework("chat", fake.url, budget=6_000).run("Audit alpha."))
    assert max(asked.tokens for asked in fake.asked) <= 6_000


@pytest.mark.parametrize("framework", [LangChain, PydanticAI, Strands])
@pytest.mark.parametrize(("api", "mode"), [("chat", "run"), ("anthropic", "stream")])
def test_an_overflow_is_refitted(framework, api, mode):
    with FakeProvider(auditor, window=3_500) as fake:
        assert_audited(drive(framework(api, fake.url, budget=100_000), mode))
    assert 1 <= [asked.status for asked in fake.asked].count(400) <= 2
    assert not fake.problems


@every
def test_any_other_error_reaches_the_caller(framework):
    with FakeProvider(lambda _: Failure(403, "No credit left.")) as fake, pytest.raises(Exception, match="No credit"):
        framework("chat", fake.url, budget=BUDGET).run("Audit alpha.")
    assert len(fake.asked) == 1


@every
def test_one_instance_serves_threads_and_tasks_at_once(framework):
    async def tasks():
        return await asyncio.gather(agent.arun("Audit gamma."), agent.arun("Audit delta."))

    with FakeProvider(auditor) as fake, ThreadPoolExecutor() as pool:
        agent = framework("chat", fake.url, Context(budget=BUDGET))
        thread = pool.submit(agent.run, "Audit beta.")
        for outcome, book in zip([*asyncio.run(tasks()), thread.result()], ["gamma", "delta", "beta"], strict=True):
            assert_audited(outcome, book)
    assert all(sum(book in asked.text for book in ("beta", "gamma", "delta")) == 1 for asked in fake.asked)


@every
def test_a_context_brings_its_pins_and_its_names(framework):
    context = Context(budget=BUDGET, owner="ann", conversation="c7")
    context.pin("Never round a figure.")
    with FakeProvider() as fake:
        framework("chat", fake.url, context).run("Audit alpha.")
    assert "Never round a figure." in fake.asked[0].text
    assert "Audit alpha." in json.dumps(context.history())


@pytest.mark.parametrize("framework", [LangChain, PydanticAI, Strands])
@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_oversized_results_and_arguments_are_shrunk_in_copies(framework, api):
    book = "tome " * 3_000

    def model(asked):
        return Reply("Done.") if len(asked.messages) > 2 else auditor(asked)._replace(calls=[("read", arguments)])

    arguments = {"book": book, "page": 3}
    with provider(framework, model) as fake:
        assert framework(api, fake.url, budget=2_000).run("Audit alpha.") == ("Done.", [read(book, 3)])
    assert not fake.problems
    assert count_tokens(fake.asked[-1].body) <= 2_000


@pytest.mark.parametrize(
    ("context", "settings", "advice"),
    [
        (lambda: [16_000], {}, "by name"),
        (lambda: [Context(budget=900)], {"budget": 100}, "not both"),
        (list, {"compaction": "provider"}, "wrap"),
    ],
)
def test_wrong_settings_are_refused_at_once(context, settings, advice):
    with pytest.raises(CtxfoldError, match=advice):
        Strands("chat", "", *context(), **settings)
