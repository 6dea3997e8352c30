"""Real runs, converted to each format, are accepted by the strict fake at every step."""

import os

import pytest

from ctxfold import Context, formats
from tests.support.dialects import DIALECTS
from tests.support.fake_provider import check
from tests.support.needs import corpus

BUDGETS = {"coding": 16_000, "coding_text": 16_000, "interactive": 32_000, "service": 4_000, "mcp": 6_000}
RUNS = int(os.environ.get("CTXFOLD_RUNS", 1))


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize("name", BUDGETS)
def test_each_view_fits_and_is_valid(name, api):
    chat, target, folds = formats.named("chat"), formats.named(api), 0
    for run in corpus(f"agents/{name}")[:RUNS]:
        body = formats.convert([chat.read(message) for message in run["messages"]], api) | {
            "model": DIALECTS[api].model
        }
        messages = body[target.list_field]
        roles = [target.read(message).role for message in messages]
        ctx = Context(budget=BUDGETS[name], store=":memory:", format=api)
        for end in range(1, len(messages)):
            if roles[end] == "assistant" and roles[end - 1] in ("user", "tool"):
                given = body | {target.list_field: messages[:end]}
                sent = ctx.fit_request(given)
                assert ctx.report.tokens <= BUDGETS[name]
                assert check(api, sent) == [] or check(api, given) != []
        folds += ctx.report.folds
    assert folds > 0
