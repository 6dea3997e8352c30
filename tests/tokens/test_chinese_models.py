"""Qwen, GLM, Doubao, Kimi, MiniMax and DeepSeek, under the names that their hosts give them."""

import pytest

from ctxfold import Context, formats
from ctxfold.tokens.caching import DAY, HOUR, MINUTES, prompt_cache
from ctxfold.tokens.models import bare_name, limits, prices

NAMES = """
qwen-flash qwen-plus-latest dashscope/qwen3-max-2026-01-23 alibaba:qwen3.5-plus Qwen/Qwen3-235B-A22B-Instruct-2507
openrouter/qwen/qwen3-coder:nitro qwen.qwen3-next-80b-a3b vertex_ai/qwen/qwen3-coder-480b-a35b-instruct-maas
glm-4.5-air GLM-4.7 zai/glm-4.6 z-ai/glm-4.6:exacto zai-org/GLM-4.6-FP8 zai.glm-4.7-flash glm-4-7-251222
accounts/fireworks/models/glm-5p1 doubao-seed-1-6-flash-250828 volcengine/doubao-seed-2-0-pro-260215
doubao-seed-2.0-lite kimi-k2
kimi-k2-5-260127 Pro/moonshotai/Kimi-K2-Instruct-0905 moonshot.kimi-k2-thinking moonshot/moonshot-v1-32k
MiniMax-M1 MiniMaxAI/MiniMax-M2 bedrock/minimax.minimax-m2.1 minimax/MiniMax-M2.5-lightning
deepseek:deepseek-chat Pro/deepseek-ai/DeepSeek-V3.2 deepseek-v3-1-250821 us.deepseek.r1-v1:0 deepseek.v3.2
""".split()  # noqa: SIM905


@pytest.mark.parametrize("model", NAMES)
def test_it_works_with_no_settings(model):
    history = [{"role": "user", "content": "你好"}]
    assert Context(model, store=":memory:").fit(history) == history
    assert 0 < prices(model).cache_read <= prices(model).input


@pytest.mark.parametrize(
    ("model", "max_input"),
    [
        ("qwen-max", 30_720),
        ("qwen-plus-2025-04-28", 129_024),
        ("qwen-plus-2025-09-11", 997_952),
        ("doubao-seed-1-8-251228", 224_000),
        ("doubao-1-5-pro-32k-250115", 32_000),
        ("Qwen/Qwen2.5-14B-Instruct", 32_768),
        ("deepseek-reasoner", 131_072),
    ],
)
def test_input_limits(model, max_input):
    assert limits(model).max_input == max_input


def test_a_host_that_is_named_has_its_own_window():
    assert limits("qwen.qwen3-32b-v1:0").window < limits("groq/qwen/qwen3-32b").window


@pytest.mark.parametrize("model", ["ollama/qwen3-coder", "qwen3-coder:30b", "ep-20250205155325-bsdb5", "glm-mine"])
def test_no_window_is_made_up(model):
    assert limits(model) is None


@pytest.mark.parametrize("model", ["us.deepseek.r1-v1:0", "deepseek-r1:8b", "deepseek/deepseek-r1:free"])
def test_a_tag_does_not_hide_the_family(model):
    assert bare_name(model).startswith("deepseek-r1")


@pytest.mark.parametrize(
    ("model", "ttl", "expected"),
    [
        ("qwen-plus", None, (0.2, 1, HOUR)),
        ("qwen3-max", "5m", (0.1, 1.25, MINUTES)),
        ("qwen3-max", "1h", (0.1, 1.25, MINUTES)),
        ("MiniMax-M2.5", None, (0.1, 1, HOUR)),
        ("MiniMax-M2.5", "5m", (0.1, 1.25, MINUTES)),
        ("kimi-k3", None, (0.1, 1, MINUTES)),
        ("kimi-k3", "1h", (0.1, 2, HOUR)),
        ("doubao-seed-1-6-250615", None, (0.2, 1, HOUR)),
        ("glm-4.6", None, (0.2, 1, HOUR)),
        ("us.deepseek.r1-v1:0", None, (1, 1, DAY)),
    ],
)
def test_cache_rules(model, ttl, expected):
    marker = {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}
    body = {"model": model, "messages": [{"role": "user", "content": [{"type": "text", "text": "你好", **marker}]}]}
    assert prompt_cache(formats.named("chat").unpack(body), None)[:3] == pytest.approx(expected, abs=0.03)
