import random

import pytest
import splintr
from rs_bpe.bpe import openai

from ctxfold.errors import CtxfoldError
from ctxfold.tokens import count_tokens, counter_for

PIECES = [
    "the",
    " fox",
    "数据库迁移",
    "\n",
    "\r\n",
    "    ",
    "\0",
    "🙂",
    "é",
    "1234",
    "'ll",
    "<|endoftext|>",
    "<|",
    "Ёж",
]
MODELS = ["gpt-4o", "claude-sonnet-4-5", "claude-opus-5", "gemini-2.5-pro", "deepseek-chat", "llama3.1", "unknown"]


@pytest.mark.parametrize(
    ("model", "oracle"),
    [
        ("gpt-4o", openai.o200k_base),
        ("openai/gpt-5.4-mini", openai.o200k_base),
        ("gpt-4.1", openai.o200k_base),
        ("o3", openai.o200k_base),
        ("gpt-4", openai.cl100k_base),
        ("gpt-4-turbo", openai.cl100k_base),
        ("gpt-3.5-turbo", openai.cl100k_base),
    ],
)
def test_openai_text_equals_another_implementation(model, oracle):
    rng = random.Random(model)
    texts = ["".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(300)]
    assert list(map(counter_for(model).text, texts)) == [oracle().count(text) for text in texts]


@pytest.mark.parametrize(("model", "oracle"), [("gpt-4o", openai.o200k_base), ("gpt-4", openai.cl100k_base)])
def test_a_huge_text_is_counted_in_slices_and_still_exactly(model, oracle, monkeypatch):
    monkeypatch.setattr("ctxfold.tokens.text._SLICE", 4_000)
    text = "".join(random.Random(model).choices(PIECES, k=100_000))
    assert count_tokens(text, model) == oracle().count(text)
    assert count_tokens("的" * 9_000, model) == 9_000


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
def test_every_special_token_has_the_opening_that_the_quick_path_looks_for(name):
    assert all(token.startswith("<|") for token in splintr.Tokenizer.from_pretrained(name).special_tokens())


@pytest.mark.parametrize("model", MODELS)
def test_odd_text_is_ordinary(model):
    assert count_tokens("", model) == 0
    assert count_tokens("<|endoftext|>", model) > 3
    assert count_tokens("a\ud800b\0", model) >= 2
    assert 0 < count_tokens(" " * 100_000, model) < 20_000


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("Qwen/Qwen3-32B", "qwen3"),
        ("deepseek-r1-distill-qwen-7b", "qwen3"),
        ("deepseek/deepseek-chat", "deepseek_v3"),
        ("devstral-small", "mistral_v3"),
        ("models/gemini-2.5-pro", "gemma3"),
    ],
)
def test_public_vocabularies_are_used(model, name):
    text = "数据库迁移在 20270102 失败了 because of\n\n        an index. 请重试。" * 40
    assert count_tokens(text, model) == len(splintr.Tokenizer.from_pretrained(name).encode_raw(text))


def test_claude_is_estimated_by_script_and_generation():
    english, chinese = "The migration failed because of an index. " * 50, "数据库迁移因为索引而失败了。" * 50
    early, late = (count_tokens(english, model) / count_tokens(english) for model in MODELS[1:3])
    assert 1 < early < 1.2 < late < 1.8
    assert count_tokens(chinese, "claude-sonnet-4-5") / count_tokens(chinese) > early + 0.1


class Words:
    __hash__ = None

    def encode(self, text):
        return text.encode().split()


@pytest.mark.parametrize("tokenizer", [str.split, lambda text: len(text.split()), Words()])
def test_a_users_tokenizer(tokenizer):
    assert count_tokens("one two \ud800", tokenizer=tokenizer) == 3


@pytest.mark.parametrize("tokenizer", ["o200k_base", 7, lambda text: None, lambda text: {"input_ids": [1]}])
def test_a_wrong_tokenizer_is_named(tokenizer):
    with pytest.raises(CtxfoldError, match="tokenizer must"):
        count_tokens("one", tokenizer=tokenizer)
