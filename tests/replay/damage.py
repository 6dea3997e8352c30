"""Damaged logs: each must replay, or be refused with a `CtxfoldError`."""

import json
import random
from contextlib import suppress

from ctxfold import CtxfoldError
from ctxfold.replay import replay
from tests.replay.real import TITLES, records_of
from tests.replay.samples import KINDS

ODD = [None, True, 0, -1, 1.5, 10**30, "", "x", "\ud800", "user", "assistant", "tool", [], [[]], [{}], {}, {"type": []}]


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


def damaged(rng):
    is_real = rng.random() < 0.4
    records = records_of(rng.choice(list(TITLES))) if is_real else rng.choice(list(KINDS.values()))(rng.randint(1, 6))
    for _ in range(rng.randint(0, 20 if is_real else 4)):
        places = list(containers(records)) or [[None]]
        holder, donor = rng.choice(places), rng.choice(places)
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if rng.random() < 0.25:
            del holder[key]
        else:
            values = list(donor.values() if isinstance(donor, dict) else donor)
            holder[key] = json.loads(json.dumps(rng.choice(rng.choice([ODD, ODD, values]))))
    data = (json.dumps(records) if rng.random() < 0.3 else "\n".join(map(json.dumps, records))).encode()
    cut = rng.randrange(len(data) + 1)
    return rng.choices([data, data[:cut], data[:cut] + rng.randbytes(2) + data[cut:]], [8, 1, 1])[0]


def check(seed, folder):
    """Whether the log was replayed."""
    rng, path = random.Random(seed), folder / "log.jsonl"
    path.write_bytes(damaged(rng))
    with suppress(CtxfoldError):
        comparison = replay(path, rng.choice([1, 600, 1500, "auto"]), strategies=[], budgets=[])
        comparison.save_html(folder / "report.html")
        assert comparison.rows[0].totals.calls == comparison.whole.calls > 0
        assert all(0 <= totals.net_cost < 100 for totals in (comparison.whole, comparison.recorded))
        return True
    return False
