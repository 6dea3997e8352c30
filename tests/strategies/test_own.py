"""What a user's own trigger and strategy can do."""

from dataclasses import replace

import pytest

from ctxfold import Context, CtxfoldError, count_tokens
from ctxfold.strategies import KeyFacts, Mask, StepLog
from tests.support.dialects import text_in
from tests.support.runs import assistant, tool_loop, user


def context(store=":memory:", **settings):
    return Context(**{"model": "gpt-4o", "budget": 3_000, "store": store} | settings)


def test_a_trigger_sees_sizes_usage_prices_and_time():
    seen, times = [], iter([100.0, 460.0])
    ctx = context(budget=50_000, clock=lambda: next(times), trigger=lambda now: seen.append(now) or now.idle_seconds)
    ctx.fit(tool_loop(20))
    ctx.observe({"prompt_tokens": 4_000, "prompt_tokens_details": {"cached_tokens": 3_000}})
    assert not ctx.report.folds and ctx.fit(tool_loop(21)) and ctx.report.folded
    first, second = seen
    assert (first.idle_seconds, first.usage, second.idle_seconds, second.usage.cache_read) == (None, None, 360, 3_000)
    assert second.fixed + second.tokens == count_tokens(tool_loop(21)) and second.new == second.tokens - first.tokens
    assert second.replies == 21 and second.prices.cache_read < second.prices.input


def test_the_budget_holds_whatever_a_trigger_says_and_a_repeated_call_is_not_folded_again():
    assert count_tokens(context(trigger=lambda now: False).fit(tool_loop(40))) <= 3_000
    eager = context(trigger=lambda now: True)
    assert eager.fit(tool_loop(10)) == eager.fit(tool_loop(10)) and eager.report.folds == 1


@pytest.mark.parametrize("setting", ["trigger", "clock"])
def test_one_that_is_no_function_is_refused(setting):
    with pytest.raises(CtxfoldError, match=setting):
        context(**{setting: 5})


def test_a_strategy_can_shrink_a_round():
    def shrinking(draft):
        return draft.keeping(draft.shrink(round_, 120) for round_ in draft.rounds)

    ctx, history = context(strategy=shrinking), tool_loop(8, lines=40)
    view = ctx.fit(history)
    assert len(view) == len(history) and view[-1] is history[-1]
    assert view[3]["content"].startswith("[#3 is shrunk") and count_tokens(view[2:4]) <= 125


@pytest.mark.parametrize("built_in", [StepLog(), KeyFacts(), Mask()], ids=repr)
def test_a_wrapped_strategy_loses_nothing_even_after_a_restart(built_in, tmp_path):
    chat = [
        turn for n in range(500) for turn in (user(f"Note that locker {n} has the code K{n}7."), assistant("Noted."))
    ]
    views = []
    for strategy in (built_in, lambda draft: replace(built_in(draft))):
        for end, locker in ((990, 3), (992, 8)):
            asked = [*chat[:990], user("What was the code K37 for?"), assistant("A locker."), user("And K87?")]
            views.append(context(tmp_path / "store.db", strategy=strategy).fit(asked[: end + 1]))
            assert isinstance(built_in, Mask) or f"locker {locker} has" in text_in(views[-1][-3:])
    assert views[:2] == views[2:]
