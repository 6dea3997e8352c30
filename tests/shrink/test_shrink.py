import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from ctxfold.errors import CtxfoldError
from ctxfold.shrink import shrink, shrink_with
from tests.shrink import samples
from tests.shrink.properties import check, tokens


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_any_text_ends_up_within_any_budget(first):
    for seed in range(first, first + 100):
        check(seed)


@pytest.mark.parametrize("kind", samples.KINDS)
def test_text_that_just_fits_is_left_alone(kind):
    text = kind(random.Random(0), 60)
    assert shrink(text, tokens(text)) == text
    assert shrink(text, tokens(text) - 1) != text


@pytest.mark.parametrize("kind", samples.KINDS)
def test_the_budget_is_used_and_gaps_are_marked(kind):
    short = shrink(kind(random.Random(0), 2_000), 600, "golden lantern")
    assert 520 <= tokens(short) <= 600
    assert "[…" in short


@pytest.mark.parametrize(
    "unit", ["x", " x", "\n", " ", "好", "[", "\\", '="', "<div>", "<div></x>", "<!---->", "1", "\ud800", ". "]
)
def test_a_huge_repetition_is_shrunk(unit):
    short = shrink(unit * 300_000, 100, "x")
    assert 0 < tokens(short) <= 100


def test_a_huge_text_is_never_counted_whole():
    counted = []
    shrink_with(samples.log(random.Random(0), 20_000), 100, "", lambda text: counted.append(text) or tokens(text))
    assert max(map(len, counted)) < 5_000


def test_a_tokenizer_of_the_callers_own_sets_the_size():
    assert 80 < len(shrink(samples.prose(random.Random(0), 50), 120, tokenizer=len)) <= 120


def test_the_result_is_the_same_in_every_process():
    script = (
        "import json, random; from ctxfold.shrink import shrink; from tests.shrink.samples import KINDS;"
        "print(json.dumps([shrink(kind(random.Random(0), 300), 300, 'golden lantern 学生') for kind in KINDS]))"
    )
    root, environment = Path(__file__).parents[2], os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=root, env=environment)
    assert json.loads(printed) == [shrink(k(random.Random(0), 300), 300, "golden lantern 学生") for k in samples.KINDS]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"text": b"bytes"}, "text must be a string"),
        ({"query": None}, "query must be a string"),
        ({"max_tokens": -1}, "max_tokens must be"),
        ({"max_tokens": 0.5}, "max_tokens must be"),
        ({"embedder": "a-model"}, "embedder must be a function"),
    ],
)
def test_a_bad_argument_is_named(arguments, complaint):
    with pytest.raises(CtxfoldError, match=complaint):
        shrink(**{"text": "words", "max_tokens": 5} | arguments)
