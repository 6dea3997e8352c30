import subprocess
import sys

import pytest

from ctxfold.errors import CtxfoldError
from ctxfold.messages import Usage
from ctxfold.tokens.models import Limits, Prices, limits, prices, register_model


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("GPT-4o-2024-08-06", (128_000, 128_000)),
        ("ft:gpt-4o-mini-2024-07-18:acme::x1", (128_000, 128_000)),
        ("openai/gpt-5-mini", (400_000, 272_000)),
        ("openai:gpt-5.6-sol", (1_050_000, 922_000)),
        ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", (200_000, 200_000)),
        ("claude-opus-4-1@20250805", (200_000, 200_000)),
        ("models/gemini-2.5-pro", (1_048_576, 1_048_576)),
        ("o3", (200_000, 200_000)),
        ("qwen3:8b", None),
        ("", None),
    ],
)
def test_limits(model, expected):
    assert limits(model) == expected


def test_prices():
    claude = prices("anthropic/claude-sonnet-4-5")
    assert (claude.cache_read, claude.cache_write) == pytest.approx((0.1 * claude.input, 1.25 * claude.input))
    assert prices("gpt-4o").cache_write == prices("gpt-4o").input
    assert prices("no-such-model") is None


def test_cost_takes_each_share_at_its_own_price():
    rates = Prices(input=10, cache_read=1, cache_write=20, output=100)
    assert rates.cost(Usage(1_000, 600, 100, 10)) == pytest.approx((3_000 + 600 + 2_000 + 1_000) / 1e6)
    assert rates.cost({"prompt_tokens": 1_000_000}) == 10


def test_registering_adds_and_overrides():
    assert limits("house-model") is None
    register_model("House-Model", window=8_192, prices=Prices(1, 1, 1, 2))
    assert (limits("vllm/house-model"), prices("house-model").output) == (Limits(8_192, 8_192), 2)
    register_model("capped/gpt-5", max_input=50_000)
    assert (limits("capped/gpt-5"), limits("gpt-5").max_input) == (Limits(400_000, 50_000), 272_000)


@pytest.mark.parametrize("wrong", [{"window": 0}, {"window": "8k"}, {"window": 9, "max_input": 10}, {"prices": 2.5}])
def test_a_wrong_registration_changes_nothing(wrong):
    with pytest.raises(CtxfoldError):
        register_model("wrong-model", **wrong)
    assert limits("wrong-model") is None


def test_common_work_imports_nothing_heavy():
    script = (
        "import sys; from ctxfold.tokens import count_tokens, models; models.limits('gpt-4o'); count_tokens('a');"
        "print({'genai_prices', 'pypdf', 'imagesize', 'tinytag'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(("name", "given"), [(None, {"window": 1_000}), ("mine", {"prices": Prices("1", 1, 1, 1)})])
def test_registering_a_value_of_the_wrong_type_is_a_clear_error(name, given):
    with pytest.raises(CtxfoldError, match="must be"):
        register_model(name, **given)
