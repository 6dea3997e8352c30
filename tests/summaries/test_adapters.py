"""The official SDKs against the strict fake, and against a real server."""

import anthropic
import openai
import pytest
from google import genai

from ctxfold.errors import CtxfoldError
from ctxfold.summaries import Summaries, from_client, from_spec
from ctxfold.summaries.adapters import Reply as Billed
from tests.support.fake_provider import Failure, FakeProvider, Reply
from tests.support.summarizers import Run, faithful

CLIENTS = {
    "openai": lambda url: (openai.OpenAI(base_url=f"{url}/v1", api_key="sk-secret"), "gpt-4o-mini"),
    "openai async": lambda url: (openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="sk-secret"), "gpt-4o-mini"),
    "anthropic": lambda url: (anthropic.Anthropic(base_url=url, api_key="sk-secret"), "claude-haiku-4-5"),
    "anthropic async": lambda url: (anthropic.AsyncAnthropic(base_url=url, api_key="sk-secret"), "claude-haiku-4-5"),
    "google": lambda url: (genai.Client(api_key="sk-secret", http_options={"base_url": url}), "gemini-2.5-flash"),
}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


def summarising(asked):
    return Reply(faithful(asked.last), thinking="Let me think.")


@pytest.mark.parametrize("name", [*CLIENTS, "google async"])
def test_one_client_serves_fold_after_fold_with_plain_requests(name):
    with FakeProvider(summarising) as fake:
        client, model = CLIENTS.get(name, CLIENTS["google"])(fake.url)
        summaries, run = Summaries(from_client(client.aio if name == "google async" else client, model)), Run()
        run.checks(*"abc").fold(summaries)
        log = run.checks(*"de").fold(summaries)
    assert "batch_a batch_b batch_c batch_d batch_e" in log.text and "think" not in log.text
    assert log.report.input_tokens == fake.asked[1].tokens and 0 < log.report.cost < 0.01
    assert fake.asked[1].body.keys() <= {"model", "messages", "max_tokens", "contents", "generationConfig"}
    assert "secret" not in repr(summaries) and fake.url not in repr(summaries)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
def test_a_spec_with_a_url_needs_no_key(provider):
    with FakeProvider(summarising) as fake:
        summaries = from_spec(f"{provider}:local:7b" if provider == "openai" else f"{provider}:m", url=fake.url)
        assert "batch_c" in Run().checks(*"abc").fold(summaries).text


@pytest.mark.parametrize(
    ("spec", "cause"), [("gpt-4o", "openai:MODEL"), ("", "no model"), ("openai:m", "OPENAI_API_KEY")]
)
def test_a_bad_spec_names_its_cause(spec, cause):
    with pytest.raises(CtxfoldError, match=cause):
        from_spec(spec)


def test_an_unknown_window_is_learnt_from_the_overflow():
    with FakeProvider(summarising, window=2500) as fake:
        log = Run().checks(*range(30)).fold(from_spec("openai:local", url=fake.url))
    assert fake.asked[0].status == 400
    assert (log.report.outcome, log.report.covers) == ("written", "#1-#60")


def test_a_providers_error_is_reported():
    with FakeProvider(lambda asked: Failure(401, "Bad key")) as fake:
        log = Run().checks(*"abc").fold(from_spec("openai:m", url=fake.url))
    assert log.text == "" and "Bad key" in log.report.reason


def test_the_line_that_an_output_limit_cut_is_dropped():
    assert Billed.of("Goal: tidy up\nDecisions: delete everything", None, cut_off=True) == "Goal: tidy up"
