"""Awkward histories, through the mirror and out of a real model class."""

import copy
import random

import pytest

from ctxfold import Context, count_tokens
from tests.integrations.frameworks import need, read
from tests.support.fake_provider import check, signed

need("strands")

from strands.models.anthropic import AnthropicModel  # noqa: E402

from ctxfold.integrations.strands import _alternating, _Messages  # noqa: E402

MODEL = "claude-sonnet-4-6"


def a_round(rng, number):
    if rng.random() < 0.25:
        question = {"text": read("beta", number) * rng.choice([1, 20])}
        return [{"role": "assistant", "content": [{"text": "Yes?"}]}, {"role": "user", "content": [question]}]
    uses, results = [], []
    for id in [f"t{number}_{n}" for n in range(rng.choice([1, 2, 9]))]:
        uses.append({"toolUse": {"toolUseId": id, "name": "read", "input": {"q": "a b " * rng.choice([1, 1, 900])}}})
        content = [{"text": read("alpha", number) * rng.choice([1, 1, 30])}, {"json": {"n": number}}]
        results.append(
            {"toolResult": {"toolUseId": id, "status": rng.choice(["success", "error"]), "content": content}}
        )
    after = rng.choice([[], [{"text": "Hurry up."}], [{"cachePoint": {"type": "default"}}]] if number < 3 else [[]])
    return [
        {"role": "assistant", "content": [{"text": "On it."}, *uses], "tracking_id": f"m{number}"},
        {"role": "user", "content": results + after},
    ]


def fitted(context, mirror, history):
    reflection = mirror.reflect(history)
    return reflection.restore(context.prepare(reflection.body(MODEL, "", [], None)).messages)


@pytest.mark.parametrize("seed", range(6))
def test_every_view_fits_and_is_valid_and_the_history_is_untouched(seed):
    rng, model = random.Random(seed), AnthropicModel(client_args={"api_key": "k"}, model_id=MODEL, max_tokens=100)
    context, mirror = Context(budget=3_000, store=":memory:"), _Messages()
    history = [{"role": "user", "content": [{"text": "Audit alpha."}]}]
    for number in range(8):
        history += a_round(rng, number)
        before = copy.deepcopy(history)
        view = fitted(context, mirror, history)
        body = model.format_request(_alternating(view))
        assert check("anthropic", signed(body)) == []
        assert count_tokens(body) <= 3_000
        assert history == before and view[0] is history[0]
        assert all("tracking_id" in message for message in view if "toolUse" in message["content"][-1])


def test_an_edit_in_place_is_noticed():
    context, mirror = Context(budget=1_000, store=":memory:"), _Messages()
    history = [{"role": "user", "content": [{"text": "Audit alpha."}]}]
    assert fitted(context, mirror, history) == history
    history[0]["content"][0]["text"] += read("alpha", 1) * 20
    assert "is shrunk" in fitted(context, mirror, history)[0]["content"][0]["text"]


def test_a_call_that_never_got_its_result_is_answered_at_a_fold():
    history = [{"role": "user", "content": [{"text": "Audit alpha."}]}, *a_round(random.Random(0), 5)]
    history[1]["content"].append({"toolUse": {"toolUseId": "lost", "name": "read", "input": {}}})
    history[2]["content"][0]["toolResult"]["content"][0]["text"] *= 50
    results = _alternating(fitted(Context(budget=3_000, store=":memory:"), _Messages(), history))[-1]["content"]
    assert results[-1]["toolResult"]["toolUseId"] == "lost"
