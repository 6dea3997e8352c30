import json
import random

import pytest

from ctxfold.errors import CtxfoldError
from ctxfold.tokens import counter_for
from ctxfold.tokens.calibration import Calibration
from ctxfold.tokens.overflow import Overflow

EXACT = Calibration.start(counter_for("gpt-4o"))
ESTIMATED = Calibration.start(counter_for("claude-sonnet-4-5"))


def test_exact_counts_have_no_margin():
    assert EXACT.allowance(16_000) == EXACT.observed(9_001, 9_001).allowance(16_000) == 16_000
    assert EXACT.estimate(1_234) == 1_234


def test_the_margin_narrows_after_a_report():
    assert 14_000 < ESTIMATED.allowance(16_000) < 15_000 < ESTIMATED.observed(14_000, 14_000).allowance(16_000) < 16_000


def test_it_survives_json():
    calibration = ESTIMATED.observed(5_000, 5_600).overflowed(6_000, Overflow())
    assert Calibration(*json.loads(json.dumps(calibration))) == calibration


@pytest.mark.parametrize("seed", range(40))
def test_a_provider_with_its_own_rate_and_hidden_prompt_is_never_overrun(seed):
    rng = random.Random(seed)
    rate, hidden, budget = rng.uniform(0.8, 1.5), rng.randrange(1_500), rng.randrange(12_000, 40_000)
    calibration, counted, fullest = rng.choice([EXACT, ESTIMATED]), rng.randrange(500, 4_000), 0
    for step in range(100):
        reported = int(counted * rate) + hidden
        calibration = calibration.observed(counted, reported)
        assert calibration.estimate(counted) == reported
        allowance = calibration.allowance(budget)
        # A view can be filled to the allowance at any step. Only rounding may show, and only without a margin.
        assert allowance * rate + hidden <= budget * (1 if calibration.margin else 1.01), step
        fullest = max(fullest, allowance * max(rate, 1) + hidden)
        counted += rng.randrange(50, 1_500)
        if counted > allowance:
            counted = int(allowance * 0.6)
    assert fullest > 0.88 * budget


@pytest.mark.parametrize("reported", [0, 3, 4_096, 900_000])
def test_an_absurd_report_is_ignored(reported):
    calibration = ESTIMATED.observed(9_000, 9_500)
    assert calibration.observed(10_000, reported) == calibration


@pytest.mark.parametrize("start", [EXACT, ESTIMATED])
def test_a_server_that_truncates_does_not_raise_the_allowance(start):
    calibration = start
    for counted in range(1_000, 16_000, 300):
        calibration = calibration.observed(counted, min(counted, 4_096))
        if counted > 5_000:
            assert calibration.allowance(16_000) <= start.allowance(16_000)


def test_every_overflow_lowers_the_allowance_below_the_refused_view():
    rng = random.Random(0)
    for _ in range(2_000):
        counted, limit = rng.randrange(1, 50_000), rng.choice([0, 8_192, 200_000])
        overflow = Overflow(limit, rng.choice([0, rng.randrange(300_000)]), rng.choice([0, 999]), rng.random() < 0.3)
        calibration = rng.choice([EXACT, ESTIMATED]).overflowed(counted, overflow, rng.choice([0, 4_000]))
        assert 0 <= calibration.observed(counted // 2, counted // 3).allowance(10**6) < counted


@pytest.mark.parametrize(
    ("overflow", "max_output", "room"),
    [
        (Overflow(8_000, 20_000), 0, 4_000),
        (Overflow(24_000, 20_000, 16_000), 0, 4_000),
        (Overflow(24_000, 20_000), 16_000, 4_000),
        (Overflow(4_000), 0, 4_000),
    ],
)
def test_the_numbers_in_the_error_set_the_allowance(overflow, max_output, room):
    assert 0.9 * room < EXACT.overflowed(10_000, overflow, max_output).allowance(100_000) <= room


def test_a_reservation_that_fills_the_window_is_the_callers_to_fix():
    with pytest.raises(CtxfoldError, match="reserves 131,072 tokens for output"):
        EXACT.overflowed(7_884, Overflow(131_072, 7_884, 131_072), 131_072)
