"""What the default fold costs and hides on one recorded run, in which a model works a made-up support desk."""

from pathlib import Path

import pytest

from ctxfold.replay import replay

RUN = Path(__file__).with_name("support-desk.json.xz")


@pytest.mark.parametrize(
    ("budget", "most_cost", "most_blind"), [("auto", 0.86, 0), (16_000, 0.8, 1), (12_000, 0.56, 1)]
)
def test_the_default_fold_gets_no_dearer_and_no_blinder(budget, most_cost, most_blind):
    comparison = replay(RUN, budget, strategies=[], budgets=[])
    totals = comparison.rows[0].totals
    assert totals.folds and totals.facts > 50 and not (totals.invalid or totals.over_budget)
    assert totals.net_cost <= most_cost * comparison.whole.cost and totals.blind <= most_blind
