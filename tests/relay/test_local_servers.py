"""Servers on the user's own machine: their windows, and Ollama's silent truncation."""

import pytest

from tests.relay.harness import chat, http, long_chat, posts, proxy
from tests.support.fake_provider import Failure, FakeProvider

SERVERS = {
    "vllm": {"/v1/models": {"data": [{"id": "other", "max_model_len": 99}, {"id": "local", "max_model_len": 4096}]}},
    "llama.cpp": {"/v1/models": {"data": [{"id": "any.gguf", "meta": {"n_ctx": 4096, "n_ctx_train": 32768}}]}},
    "older llama.cpp": {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
    "ollama": {"/api/ps": {"models": [{"name": "local:latest", "context_length": 4096}]}},
}
OLD_OLLAMA = {"/api/ps": {"models": [{"name": "local:latest"}]}, "/api/chat": {"done": True}}


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("budget", [None, 100_000])
def test_the_loaded_window_is_asked_for_once_and_kept_to(server, budget):
    with FakeProvider(window=4096, pages=SERVERS[server]) as fake, proxy(fake.url, budget=budget) as url:
        for steps in (40, 41):
            chat(url, long_chat(steps, model="local"))
    assert [asked.status for asked in posts(fake)] == [200, 200]
    assert [asked.path for asked in fake.asked].count("/v1/models") == 1


@pytest.mark.parametrize(("server", "status"), [("llama.cpp", 200), ("vllm", 400)])
def test_more_output_than_the_window_has_is_refused_only_where_the_server_would(server, status):
    with FakeProvider(window=4096, pages=SERVERS[server]) as fake, proxy(fake.url) as url:
        assert chat(url, long_chat(40, model="local", max_tokens=32_000)).status_code == status


@pytest.mark.parametrize("stream", [False, True])
def test_truncation_is_noticed_from_the_usage(stream, caplog):
    with FakeProvider(window=3000, truncate=True, pages=OLD_OLLAMA) as fake, proxy(fake.url, budget=50_000) as url:
        first = chat(url, long_chat(40, model="local", stream=stream))
        chat(url, long_chat(41, model="local", stream=stream))
    assert ("prompt_tokens" in first.text) != stream  # the client did not ask for a stream's usage
    assert len(posts(fake)) == (2 if stream else 3)
    assert "are folded" in posts(fake)[-1].text and len(posts(fake)[-1].text) // 4 < 3000
    assert caplog.text.count("truncated=") == 1


def test_another_tokenizer_is_not_taken_for_truncation():
    with FakeProvider(count=lambda text: len(text) // 12) as fake, proxy(fake.url, budget=50_000) as url:
        assert "x-ctxfold-notice" not in chat(url, long_chat(40, model="local")).headers


@pytest.mark.parametrize("strict", [False, True])
def test_ollamas_own_api_does_not_pass_in_silence(strict):
    with FakeProvider(pages=OLD_OLLAMA) as fake, proxy(fake.url, budget=2_000, strict=strict) as url:
        response = http.post(f"{url}/api/chat", json=long_chat())
    assert (response.status_code, response.headers["x-ctxfold-notice"]) == (
        (400, "refused") if strict else (200, "not-folded")
    )


@pytest.mark.parametrize("status", [401, 429])
def test_a_refused_question_is_not_held_against_another_key(status):
    with FakeProvider(window=4096, pages={"/v1/models": Failure(status, "No.")}) as fake, proxy(fake.url) as url:
        chat(url, long_chat(40, model="local"), authorization="mistyped")
        fake.pages = SERVERS["vllm"]
        assert chat(url, long_chat(40, model="local"), authorization="right").status_code == 200
