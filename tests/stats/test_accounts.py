import pytest

from ctxfold.messages import Usage
from ctxfold.stats.accounts import accounts, total
from ctxfold.stats.records import Call
from ctxfold.stats.sessions import sessions_of

READ, MISS = 0.1, 1.25


def call(at, usage, view, history, **fields):
    cost = usage.cache_read * READ + (usage.input - usage.cache_read) * MISS
    prices = {"read_price": READ, "miss_price": MISS, "lifetime": 300, "usages": [usage], "costs": [cost]}
    return Call(
        str(at), at, "run", "claude", "one", **{"thread": "main", **prices, **fields}, view=view, history=history
    )


FIRST = call(0, Usage(50_000, 0, 50_000), 50_000, 50_000, fixed=10_000, title="Fix the export", has_tools=True)


def figures_of(second):
    return list(accounts([FIRST, second]))[1].figures


def test_a_fold_is_charged_for_what_it_rewrites():
    figures = figures_of(call(10, Usage(20_000, 10_000, 10_000), 20_000, 52_000, folds=1))
    assert (figures.missed_new, figures.missed_fold, figures.missed_expiry) == (2_000, 8_000, 0)
    assert figures.cost_without == pytest.approx(50_000 * READ + 2_000 * MISS) and figures.saving < 0


def test_after_a_pause_the_whole_history_would_have_missed_too():
    figures = figures_of(call(900, Usage(20_000, 0, 20_000), 20_000, 52_000, folds=1))
    assert (figures.missed_new, figures.missed_fold, figures.missed_expiry) == (2_000, 0, 18_000)
    assert figures.cost_without == pytest.approx(52_000 * MISS)


def test_so_would_what_the_client_rewrote():
    figures = figures_of(call(10, Usage(20_000, 10_000, 10_000), 20_000, 50_000, folds=1, rewritten=30_000))
    assert figures.cost_without == pytest.approx(20_000 * READ + 30_000 * MISS)


def test_a_shadow_runs_saving_adds_to_no_real_one():
    shadow = call(900, Usage(52_000, 0, 52_000), 20_000, 52_000, folds=1, is_shadow=True)
    assert total(accounts([shadow])).saving > 0.5
    mixed = total(accounts([FIRST, shadow]))
    assert mixed.folds == FIRST.folds
    assert mixed.cost_with == mixed.cost_without == mixed.cost


def test_a_session_has_its_subagents_and_the_persons_title():
    side = call(-1, Usage(100), 100, 100, thread="side", title="Write a title")
    subagent = call(5, Usage(9_000, 0, 9_000), 9_000, 9_000, thread="sub", title="Search", has_tools=True)
    [session] = sessions_of(list(accounts([side, FIRST, subagent])))
    assert (session.title, session.figures.calls, session.figures.saving) == ("Fix the export", 3, 0)
