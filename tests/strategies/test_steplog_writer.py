"""The step log's writer, watched at every fold of made-up runs."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ctxfold import Context
from ctxfold.strategies.steplog import StepLog, pool, worth
from ctxfold.strategies.steplog.writer import write_log
from tests.support.runs import AWKWARD, SENTENCE, TASK, assistant, call, result, user

ROOT = Path(__file__).parents[2]


def made_up_run(seed, length=60):
    rng = random.Random(seed)

    def lines(most):
        words = [*SENTENCE.split(), *AWKWARD, "ERROR:", "```", *(f"src/mod_{number}.py" for number in range(40))]
        return "\n".join(" ".join(rng.choices(words, k=rng.randint(1, 14))) for _ in range(rng.randint(0, most)))

    def value(depth=0):
        kind = rng.randrange(6 if depth < 3 else 3)
        if kind < 3:
            return [lines(2), rng.random(), None][kind]
        keys = rng.sample(["id", "path", "old_text", "new_text", "", "a\nb"], rng.randint(0, 3))
        records = [{key: value(depth + 1) for key in keys} for _ in range(3)]
        return [records, records[0], [value(depth + 1)]][kind - 3]

    history = [user(TASK)]
    for number in range(length):
        if rng.random() < 0.15:
            history += [assistant(lines(4) or "Done."), user(f"Please go on. {lines(3)}")]
            continue
        ids = [f"c{number}_{index}" for index in range(rng.choice([1, 1, 3]))]
        arguments = rng.choice([{"command": lines(6)}, {"path": "src/mod_1.py", "old_text": lines(3), "x": value()}])
        history.append(call(*ids, text=lines(3), name=rng.choice(["bash", "edit"]), arguments=arguments))
        history += [result(id, rng.choice([lines(20), lines(20), json.dumps(value()), lines(300)])) for id in ids]
    return history


def folds(history, budget, check=None, start=1):
    """The log of each fold, as the run is replayed. `check` sees each gap with its log."""
    logs = []

    def write(gap):
        logs.append(write_log(gap, gap.room))
        if check:
            check(gap, logs[-1])
        return logs[-1]

    ctx = Context("gpt-4o", budget, store=":memory:", strategy=lambda draft: replace(StepLog()(draft), writer=write))
    for length in range(start, len(history) + 1):
        if length == len(history) or history[length]["role"] == "assistant":
            ctx.fit(history[:length])
    return logs


@pytest.mark.parametrize("seed", range(6))
def test_a_log_fits_its_room_and_owes_nothing_to_the_cache(seed):
    def check(gap, log):
        assert gap.count(log.text) + gap.count(log.quotes) <= gap.room
        assert write_log(replace(gap, cache={}, memo=json.loads(json.dumps(gap.memo))), gap.room) == log

    assert len(folds(made_up_run(seed, 40), [1_200, 2_500, 6_000][seed % 3], check, start=1 + 50 * (seed % 2))) > 2


def test_logs_do_not_depend_on_the_order_of_sets():
    code = f"from tests.strategies.{Path(__file__).stem} import *; print(ascii(folds(made_up_run(9, 30), 4_000)))"
    printed = {
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1
    assert len(printed.pop()) > 5_000


def test_the_pool_the_cache_and_the_memo_stop_growing():
    history = [user(TASK)]
    for number in range(600):
        rows = "\n".join(f"shard_{number}_{row} holds the rows of one more customer" for row in range(12))
        history += [call(f"c{number}"), result(f"c{number}", rows)]
    sizes = []

    def check(gap, log):
        _, _, rounds = gap.cache[pool.__name__]
        sizes.append((len(rounds), len(json.dumps(log.memo))))

    folds(history, 2_000, check)
    early, late = sizes[len(sizes) // 4], sizes[-1]
    assert late[0] < 1.5 * early[0]
    assert late[1] < 1.5 * early[1]


@pytest.mark.parametrize(
    "text",
    ["x" * 300_000, " " * 300_000 + "x", "a.b/" * 80_000, "\\n" * 150_000, "[" * 50_000, "[" * 400 + "]" * 400],
    ids=lambda text: repr(text[:4]),
)
def test_huge_and_odd_texts_give_a_log_like_any_other(text):
    odd = [call("a", text=text, arguments={"command": text}), result("a", text), call("b"), result("b", text)]
    odd[2]["tool_calls"][0]["function"]["arguments"] = text
    history = [user(TASK), *odd, *made_up_run(1, 12)[1:]]
    (log,) = folds(history, 3_000, start=len(history))
    assert log.text
    assert max(map(len, log.text.splitlines())) < 600


def test_the_fitting_command_writes_weights_of_the_shipped_shape(tmp_path):
    runs, out = tmp_path / "runs.jsonl", tmp_path / "weights.json"
    history = made_up_run(3, 16)
    again = [call("z", arguments={"command": history[1]["content"] + history[2]["content"]}), result("z", "")]
    runs.write_text(json.dumps({"messages": [*history, *again]}))
    subprocess.run([sys.executable, ROOT / "benchmarks/fit_weights.py", runs, "--out", out], check=True)

    def shape(tables):
        return {kind: {name: len(row) for name, row in rows.items()} for kind, rows in tables.items()}

    assert shape(json.loads(out.read_text())) == shape(worth.weights())
