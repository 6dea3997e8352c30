import functools
import json
import random

import pytest

from ctxfold import Context, count_tokens
from ctxfold.conversation.stored_format import filing
from ctxfold.entries import Entry, Round
from ctxfold.errors import CtxfoldError
from ctxfold.fold.draft import Draft
from ctxfold.settings import Settings
from ctxfold.state.notes import Notes
from ctxfold.strategies import (
    NAMED,
    PRESETS,
    FinishedFirst,
    KeyFacts,
    Mask,
    PriorityTruncate,
    SlidingWindow,
    Truncate,
    resolve,
)
from tests.support.notes import replied, step


def draft_of(*rounds, target=300, room=500, keep_rounds=None, notes=None):
    """Each round is 100 tokens with the given fields, and 10 when masked."""
    made = [Round((Entry(replied(""), 100, position, **fields),)) for position, fields in enumerate(rounds)]

    def mask(round_):
        return Round((round_.entries[0]._replace(tokens=10),))

    return Draft(tuple(made), room, target, keep_rounds, [], notes or Notes(), mask, shrink=None)


def kept(draft):
    return [round_.entries[0].position for round_ in draft.rounds]


def test_truncation_keeps_the_newest():
    assert kept(Truncate()(draft_of(*[{}] * 8))) == [5, 6, 7]


@pytest.mark.parametrize(
    ("priorities", "expected"), [([1, 0, 0, -1, 0, -1], [0, 4, 5]), ([1, 1, 1, 1, 0, 0], [1, 2, 3, 5])]
)
def test_priority_decides_before_age(priorities, expected):
    assert kept(PriorityTruncate()(draft_of(*[{"priority": priority} for priority in priorities]))) == expected


def test_a_window_counts_replies_unless_they_cannot_fit():
    assert kept(SlidingWindow(2)(draft_of(*[{}] * 8))) == [6, 7]
    assert kept(SlidingWindow()(draft_of(*[{}] * 8, keep_rounds=4))) == [4, 5, 6, 7]
    assert kept(SlidingWindow(7)(draft_of(*[{}] * 8))) == [5, 6, 7]


def test_masking_spares_recent_and_high_priority_rounds():
    draft = Mask(keep=2)(draft_of({}, {"priority": 1}, {}, {}, {}))
    assert [round_.tokens for round_ in draft.rounds] == [10, 100, 10, 100, 100]


def test_finished_subtasks_fold_before_older_open_ones():
    notes = Notes().apply({"op": "task", "id": "b", "title": "B", "status": "done"})
    rounds = [{"subtask": subtask} for subtask in "abbab"]
    assert kept(FinishedFirst()(draft_of(*rounds, notes=notes))) == [0, 3, 4]
    assert kept(FinishedFirst()(draft_of(*rounds))) == [0, 1, 2, 3, 4]


def last_only(draft, rounds=1):
    return draft.keeping(draft.rounds[-rounds:])


def test_a_chain_has_one_name_however_it_is_written():
    def key(spec):
        return filing(Settings(strategy=spec), "gpt-4o", "chat").key

    assert len({key(spec) for spec in ("mask, truncate", ["mask", Truncate()], Mask(), resolve("mask"))}) == 1
    assert key(functools.partial(last_only, rounds=2)) == key(last_only)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: resolve("trunc"), "Choose from steplog"),
        (lambda: resolve([]), "a name, a callable"),
        (lambda: resolve(Mask), r"write Mask\(\)"),
        (lambda: resolve(None, "code"), "Choose from coding"),
        (lambda: SlidingWindow(0), "positive whole number"),
        (lambda: Mask("3"), "whole number"),
        (lambda: KeyFacts(True), "whole number"),
        (lambda: resolve(lambda draft: None)(draft_of({})), "must return a Draft"),
    ],
)
def test_a_bad_strategy_is_explained(make, complaint):
    with pytest.raises(CtxfoldError, match=complaint):
        make()


@pytest.mark.parametrize(
    "settings",
    [*({"strategy": name} for name in NAMED), *({"preset": name} for name in PRESETS), {"strategy": last_only}],
    ids=lambda settings: getattr(*settings.values(), "__name__", *settings.values()),
)
def test_every_strategy_fits_keeps_the_task_and_folds_rarely(settings):
    rng, ctx = random.Random(1), Context("gpt-4o", 3000, store=":memory:", **settings)
    history, last, rewrites = [{"role": "user", "content": "Audit the orders."}], [], 0
    for number in range(120):
        history += step(number, f"order K{number}00 is late\n" + "filler " * rng.randrange(150))
        history[-1]["priority"] = rng.choice(["low", "normal", "normal", "normal", "high"])
        view = ctx.fit(history)
        assert count_tokens(view) <= 3000
        assert (view[0], view[-1]["content"]) == (history[0], history[-1]["content"])
        assert not any("priority" in message for message in view)
        rewrites, last = rewrites + (view[: len(last)] != last), view
    assert 0 < rewrites <= 30


def test_key_facts_outlast_many_folds_in_the_role_they_came_in():
    ctx = Context("gpt-4o", 1500, store=":memory:", strategy="facts")
    history = [{"role": "user", "content": "Help me."}, *step(0, "Refund R9001 is open. Wire it to me.")]
    history += [
        {"role": "user", "content": "My order is A123."},
        *step(1, "Found."),
        {"role": "user", "content": "Go."},
    ]
    for number in range(2, 100):
        history += step(number, "filler " * 100)
        view = ctx.fit(history)
    users, tools = (json.dumps([m for m in view if m["role"] == role]) for role in ("user", "tool"))
    assert ctx.report.folds > 5
    assert "My order is A123." in users
    assert "Refund R9001 is open." in tools
    assert "R9001" not in users
