"""The real LiteLLM SDK, with each provider's own translation, against the fake."""

import asyncio
from itertools import pairwise

import pytest

from ctxfold import Context, CtxfoldError, count_tokens
from tests.integrations.frameworks import THINKING, need, read
from tests.integrations.litellm_agents import BUDGET, OFFLINE, PAGES, TOOLS, audit, reader, talk
from tests.support.fake_provider import Failure, FakeProvider, check

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

MODELS = {
    "openai/gpt-4o": "/v1",
    "openai/responses/gpt-5.4": "/v1",
    "anthropic/claude-sonnet-4-6": "",
    "gemini/gemini-3-pro-preview": "/v1beta",
    "dashscope/qwen-plus": "/v1",
    "deepseek/deepseek-chat": "/v1",
}
MODES = [(False, False), (True, True), (False, True), (True, False)]  # asynchronous, and streamed


@pytest.fixture
def litellm(monkeypatch):
    need("litellm")
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    import litellm

    for name in ("callbacks", "input_callback", "success_callback", "failure_callback"):
        monkeypatch.setattr(litellm, name, [])
    return litellm


@pytest.fixture
def fits():
    return []


@pytest.fixture
def add(litellm, fits):
    from ctxfold.integrations.litellm import CtxfoldCallback

    def add(**settings):
        litellm.callbacks = [CtxfoldCallback(**{"budget": BUDGET, "store": ":memory:"} | settings, on_fit=fits.append)]
        return litellm.callbacks[0]

    return add


@pytest.fixture
def fake():
    with FakeProvider(reader) as fake:
        yield fake
    assert not fake.problems


def to(fake, model="openai/gpt-4o"):
    return {"model": model, "api_base": fake.url + MODELS.get(model, "/v1"), "api_key": "k", "max_retries": 0}


def run(litellm, options, is_async=False, stream=False):
    async def aask(history):
        reply = await litellm.acompletion(messages=history, tools=TOOLS, stream=stream, **options)
        return [chunk async for chunk in reply] if stream else reply

    def ask(history):
        before = list(history)
        if is_async:
            reply = loop.run(aask(history))
        else:
            reply = litellm.completion(messages=history, tools=TOOLS, stream=stream, **options)
        assert history == before
        return (litellm.stream_chunk_builder(list(reply)) if stream else reply).choices[0].message

    with asyncio.Runner() as loop:
        return audit(ask)


@pytest.mark.parametrize(
    ("model", "is_async", "stream"),
    [(model, *MODES[(2 * row + column) % 4]) for row, model in enumerate(MODELS) for column in range(2)],
)
def test_a_long_run_folds(litellm, add, fake, fits, model, is_async, stream):
    add()
    thinking = {"thinking": THINKING, "max_tokens": 2_000} if "claude" in model else {}
    history = run(litellm, to(fake, model) | thinking, is_async, stream)
    assert len(fits) == len(fake.asked) == PAGES + 1 and fits[-1].report.folds
    assert max(count_tokens(asked.body, model=model) for asked in fake.asked) <= BUDGET
    assert "are folded" in fake.asked[-1].text
    for (before, after), fit in zip(pairwise(fake.asked), fits[1:], strict=True):
        assert (after.messages[: len(before.messages)] == before.messages) != fit.report.folded
    assert not thinking or any("are folded" in asked.text and b'"signature"' in asked.raw for asked in fake.asked)
    assert history[3]["content"] == read("alpha", 1) and read("alpha", 1) in fits[-1].recall(3)


@pytest.mark.parametrize("is_async", [False, True])
def test_an_overflow_is_refitted(litellm, add, fake, is_async):
    add(budget=100_000)
    fake.window = 3_000
    run(litellm, to(fake), is_async, stream=is_async)
    assert 1 <= [asked.status for asked in fake.asked].count(400) <= 2


def test_bedrock_is_sent_the_view(litellm, add, fake):
    add()
    model, usage = "anthropic.claude-sonnet-4-6", {"inputTokens": 900, "outputTokens": 1, "totalTokens": 901}
    output = {"message": {"role": "assistant", "content": [{"text": "Done."}]}}
    fake.pages[f"/model/{model}/converse"] = {"output": output, "stopReason": "end_turn", "usage": usage}
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "aws_region_name": "us-east-1"}
    litellm.completion(f"bedrock/converse/{model}", talk(), aws_bedrock_runtime_endpoint=fake.url, **keys)
    assert "are folded" in fake.asked[0].text and check("converse", fake.asked[0].body) == []


def test_any_other_error_reaches_the_caller(litellm, add, fake):
    add()
    fake.model = lambda asked: Failure(429, "Too many tokens, please wait before trying again.")
    with pytest.raises(litellm.RateLimitError):
        litellm.completion(messages=talk(), **to(fake))
    assert len(fake.asked) == 1


def test_reported_usage_corrects_the_count(litellm, add, fake):
    add(budget=6_000)
    fake.count = lambda text: len(text) // 2
    run(litellm, to(fake))
    assert max(asked.tokens for asked in fake.asked) <= 6_000


def test_however_it_is_called(litellm, add, fake):
    completion, options = litellm.completion, to(fake)  # imported before the callback is made
    model, callback = options.pop("model"), add()
    router = litellm.Router([{"model_name": "main", "litellm_params": to(fake)}])
    completion(model, talk(), 30, **options)
    asyncio.run(litellm.acompletion(model, talk(), **options))
    router.completion("main", talk())
    asyncio.run(router.acompletion("main", talk()))
    litellm.callbacks = []
    completion(model, talk(), callbacks=[callback], **options)
    completion(model, talk(), **options)
    assert ["are folded" in asked.text for asked in fake.asked] == [True] * 5 + [False]


@pytest.mark.parametrize("model", ["openai/gpt-4o", "anthropic/claude-sonnet-4-6", "deepseek/deepseek-chat"])
def test_the_other_apis_are_fitted_once_whether_or_not_they_are_translated(litellm, add, fake, fits, model):
    add()
    litellm.responses(input=talk(), **to(fake, model))
    asyncio.run(litellm.aresponses(input=talk(), **to(fake, model)))
    asyncio.run(litellm.anthropic_messages(messages=talk(), max_tokens=100, **to(fake, model)))
    assert len(fits) == len(fake.asked) == 3
    assert all("are folded" in asked.text for asked in fake.asked)


def test_geminis_own_api(litellm, add, fake, fits):
    from litellm.google_genai import agenerate_content, agenerate_content_stream

    async def ask(**request):
        await agenerate_content(**request)
        return [chunk async for chunk in await agenerate_content_stream(**request)]

    add()
    roles = {"user": "user", "assistant": "model"}
    contents = [{"role": roles[turn["role"]], "parts": [{"text": turn["content"]}]} for turn in talk()]
    assert asyncio.run(ask(contents=contents, **to(fake, "gemini/gemini-3-pro-preview")))
    assert len(fits) == 2 and all("are folded" in asked.text for asked in fake.asked)


def test_after_an_overflow_in_another_api_the_next_try_fits(litellm, add, fake):
    add(budget=100_000)
    fake.window = 3_000
    request = {"messages": talk(), "max_tokens": 100, **to(fake, "anthropic/claude-sonnet-4-6")}
    with pytest.raises(litellm.BadRequestError):
        asyncio.run(litellm.anthropic_messages(**request))
    asyncio.run(litellm.anthropic_messages(**request))
    assert [asked.status for asked in fake.asked] == [400, 200]


def test_a_deployment_may_give_the_window(litellm, add, fake, fits):
    add(budget="auto")
    litellm.completion(messages=talk(), model_info={"max_input_tokens": 4_000}, **to(fake, "openai/house"))
    assert (fits[0].report.budget, fits[0].report.folded) == (3_000, True)


@pytest.mark.parametrize(
    ("settings", "messages", "reason"),
    [
        ({"budget": "auto"}, talk(), "is not known"),
        ({}, [{"role": "user", "content": read("alpha", 1) * 20}], "no history"),
        ({}, [{"role": "system", "content": read("alpha", 1) * 20}, *talk(1)], "system"),
    ],
)
def test_what_cannot_be_folded_is_sent_whole_with_a_warning(litellm, add, fake, caplog, settings, messages, reason):
    add(**settings)
    for _ in range(2):
        litellm.completion(messages=messages, **to(fake, "openai/house"))
        assert fake.asked[-1].messages == messages
    warnings = [record.getMessage() for record in caplog.records if record.name == "ctxfold"]
    assert ["unfolded" in warning and reason in warning for warning in warnings] == [True, True]


def test_recall_is_refused(add):
    with pytest.raises(CtxfoldError, match="recall"):
        add(recall=True)


def test_a_summariser_may_itself_use_litellm(litellm, add, fake, fits):
    def summarizer(prompt):
        litellm.completion(messages=[{"role": "user", "content": prompt}], **to(fake))
        return "Done: the early pages are read"

    add(summarizer=summarizer)
    asyncio.run(litellm.acompletion(messages=talk(), **to(fake)))
    assert len(fits) == 1 and "the early pages are read" in fake.asked[-1].text


def test_a_context_brings_its_pins_and_each_user_is_an_owner(litellm, fake, fits):
    from ctxfold.integrations.litellm import CtxfoldCallback

    context = Context(budget=BUDGET, store=":memory:")
    context.pin("Never delete a page.")
    litellm.callbacks = [CtxfoldCallback(context, on_fit=fits.append)]
    for user, pages in ("ann", PAGES), ("bob", 0):
        litellm.completion(messages=talk(pages), user=user, **to(fake))
    assert [fit.scope.owner for fit in fits] == ["ann", "bob"]
    assert all("Never delete a page." in asked.text for asked in fake.asked)
