"""Count and fit damaged requests until the time is up. Usage: python tests/fuzz/formats.py SECONDS [FIRST_SEED]

Each case is a random run in one of the four APIs, with some rare messages and fields, changed in a few random places.
"""

import copy
import json
import logging
import random
import re
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from ctxfold import Context, CtxfoldError, count_tokens, formats
from tests.fuzz.rarities import FIELDS, ROUNDS
from tests.support.dialects import DIALECTS
from tests.support.fake_provider import check
from tests.support.runs import AWKWARD, SYSTEM, TASK, RandomAgent

ODD_VALUES = [None, True, False, 0, -1, 1.5, 10**30, "", " ", "{", "data:", [], {}, [[]], [{}], [None], ["x"], *AWKWARD]
STRATEGIES = [None, None, None, None, "truncate", "mask", "window", "priority", "facts"]
CALL = re.compile('"function(Call|_call)":')
SLOW = 5.0  # seconds of processor time, for inputs that take milliseconds


def sound_request(chance, dialect):
    agent = RandomAgent(chance, dialect)
    agent.size = lambda: chance.choice([1, 4, 15, 60])
    messages, rare = [*dialect.opening(SYSTEM), dialect.user(TASK)], copy.deepcopy(ROUNDS[dialect.name])
    chance.shuffle(rare)
    for _ in range(chance.randint(0, 9)):
        messages += rare.pop() if rare and chance.random() < 0.4 else agent.step(dialect.body(SYSTEM, messages))
    body = dialect.body(SYSTEM, messages)
    for fields in chance.sample(FIELDS[dialect.name], chance.choice([0, 0, 1, 2])):
        body = body | fields
    return copy.deepcopy(body)


def places(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from places(holder[key])


def mutate(chance, body):
    everywhere = list(places(body))
    (holder, key), (donor, name) = chance.choice(everywhere), chance.choice(everywhere)
    value = holder[key]
    match chance.randrange(8):
        case 0:
            del holder[key]
        case 1 | 2:
            holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
        case 3:
            holder[key] = copy.deepcopy(donor[name])
        case 4:
            holder[key] = copy.deepcopy(chance.choice([other[key] for other, same in everywhere if same == key]))
        case 5 if isinstance(holder, list):
            holder.insert(chance.randint(0, len(holder)), copy.deepcopy(value))
        case 5:
            holder[str(name)] = copy.deepcopy(donor[name])
        case _ if isinstance(value, str):
            holder[key] = f"{value} row 7 of 导出\n" * chance.choice([1, 30, 300]) if len(value) < 300 else value[:9]
        case _:
            holder[key] = [value]


def is_accepted(dialect, body):
    try:
        callers = [turn.get("role") for turn in body.get("contents", ()) if CALL.search(json.dumps(turn))]
        ids = [
            item["call_id"]
            for item in body.get("input", ())
            if str(item.get("type")).endswith("_call") and "call_id" in item
        ]
        return not check(dialect.name, body) and len(ids) == len(set(ids)) and set(callers) <= {"model"}
    except (AttributeError, KeyError, TypeError):  # the fake expects each field to have its type
        return False


def check_fit(context, dialect, body):
    """Returns what became of the request."""
    before = json.dumps(body)
    is_signed = not (context.report and context.report.folds)  # the replies were signed for a history with no folds
    try:
        sent = context.fit_request(body)
    except CtxfoldError as error:
        return type(error).__name__
    finally:
        assert json.dumps(body) == before, "the caller's request was changed"
    api = context.prepare(body).format
    assert context.history() == formats.plain(api.listed(body)), "the history is not the input"
    if api.unpack(body).on_server:
        return "left to the server"
    assert count_tokens(sent, format=api.name) <= context.settings.budget, "over budget"
    if api.name == dialect.name and is_accepted(dialect, body):
        assert not (problems := check(api.name, sent, binding=is_signed)), problems
    return "folded" if context.report.folds else "left alone"


def case(seed):
    chance = random.Random(seed)
    dialect = chance.choice(list(DIALECTS.values()))()
    body = sound_request(chance, dialect)
    for _ in range(chance.choice([0, 1, 1, 1, 2, 4])):
        mutate(chance, body)
    try:
        tokens = count_tokens(body)
    except CtxfoldError:
        tokens = 1_000
    budget = min(int(tokens * chance.uniform(0.2, 1.1)), 5_000) + 150
    with Context(budget=budget, store=":memory:", strategy=chance.choice(STRATEGIES)) as context:
        if isinstance(messages := body.get(dialect.field), list) and chance.random() < 0.5:
            check_fit(context, dialect, body | {dialect.field: messages[: chance.randint(0, len(messages))]})
        return check_fit(context, dialect, body)


def main(seconds=60, first=None):
    first = seed = random.randrange(10**9) if first is None else first
    deadline, outcomes, findings = time.monotonic() + seconds, Counter(), set()
    while time.monotonic() < deadline or seed == first:
        started = time.process_time()
        try:
            outcome = case(seed)
            assert time.process_time() - started < SLOW, "too slow"
        except Exception as error:
            outcome, frame = "failed", traceback.extract_tb(error.__traceback__)[-1]
            kind = frame.filename, frame.lineno, "".join(filter(str.isalpha, str(error)))[:30]
            if kind not in findings:
                findings.add(kind)
                print(f"Seed {seed}:", traceback.format_exc(limit=-2), flush=True)
        outcomes[outcome] += 1
        seed += 1
    print(f"{seed - first:,} cases from seed {first}, {len(findings)} findings:", dict(outcomes))
    return bool(findings)


if __name__ == "__main__":
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    sys.exit(main(*map(int, sys.argv[1:])))
