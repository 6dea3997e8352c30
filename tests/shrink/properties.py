"""What must hold for every text, budget and way of counting."""

import json
import random

from ctxfold.shrink import shrink_json, shrink_with
from ctxfold.tokens import counter_for
from tests.shrink.samples import ODDITIES, anything, sentence

tokens = counter_for("gpt-4o").text
COUNTS = [tokens, tokens, len, lambda text: len(text.split()), lambda text: (len(text) + 3) // 4]


def check(seed):
    rng = random.Random(seed)
    text, count = anything(rng), rng.choice(COUNTS)
    budget = rng.choice([0, 1, 2, rng.randint(3, 30), rng.randint(30, 300), rng.randint(300, 3000)])
    query = rng.choice(["", sentence(rng), rng.choice(ODDITIES), text[len(text) // 2 :][:60]])

    short = shrink_with(text, budget, query, count)
    assert count(short) <= budget
    assert short == text or count(text) > budget
    assert short or not text or budget < 3
    assert short == shrink_with(text, budget, query, count)

    arguments = shrink_json(text, budget, count)
    value = json.loads(arguments, parse_constant=_refuse)
    assert count(arguments) <= budget or len(arguments) <= len("false")
    try:
        original = json.loads(text, parse_constant=str)
    except ValueError:
        assert isinstance(value, dict)
    else:
        assert type(value) is type(original) or {type(value), type(original)} == {int, float}
        if budget >= 30:
            json.loads(short)


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")
