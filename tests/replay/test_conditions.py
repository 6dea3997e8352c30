"""What replay takes from a log's own usage and timestamps."""

import json

import pytest

from ctxfold.replay import replay
from ctxfold.tokens.models import prices
from tests.replay.samples import lines, metered, stamp

PRICES = prices("claude-sonnet-4-5")


@pytest.fixture
def played(tmp_path):
    def play(records, budget="auto", **settings):
        (tmp_path / "log").write_text(lines(records), "utf-8")
        return replay(tmp_path / "log", budget, strategies=[], budgets=[], **settings)

    return play


def replies(records):
    return [record for record in records if record["type"] == "assistant"]


def without_usage(records):
    for record in replies(records):
        del record["message"]["usage"]
    return records


def test_the_prompt_that_a_log_omits_is_billed_and_takes_its_share_of_the_budget(played):
    comparison = played(metered(30, fixed=42_000, rows=60), 55_000)
    own = comparison.rows[0].totals
    assert comparison.whole.tokens == comparison.recorded.tokens
    assert comparison.runs[0].fixed == pytest.approx(42_000, abs=10)
    assert own.folds and 50_000 < own.peak <= 55_000
    assert [line[0] for line in comparison.table()[1:3]] == ["as recorded", "send everything"]


@pytest.mark.parametrize("states_lifetime", [True, False], ids=["stated", "shown by hits"])
@pytest.mark.parametrize(("lifetime", "write"), [(300, 1.25), (3600, 2)])
def test_the_lifetime_and_its_price_come_from_the_log(played, lifetime, write, states_lifetime):
    comparison = played(metered(9, 5000, {3: 600, 6: 5000}, lifetime, states_lifetime=states_lifetime))
    whole = comparison.whole
    bill = PRICES.input * (0.1 * whole.cached_tokens + write * (whole.tokens - whole.cached_tokens)) / 1e6
    assert comparison.runs[0].lifetime == lifetime and whole.cached_tokens == comparison.recorded.cached_tokens
    assert whole.cost == pytest.approx(bill) == comparison.recorded.cost


def test_timestamps_alone_expire_the_cache(played):
    warm, cold = (played(without_usage(metered(5, pauses=dict.fromkeys(range(5), gap)))) for gap in (290, 310))
    assert warm.whole.cached_tokens and not cold.whole.cached_tokens and warm.to_json()["recorded"] is None


def test_a_lifetime_that_is_given_replaces_the_logs(played):
    records = metered(5, pauses={3: 600})
    assert played(records, cache_seconds=900).whole.cached_tokens == played(metered(5)).whole.cached_tokens


def test_a_pause_in_the_log_lets_ctxfold_fold_for_nothing(played):
    steady, paused = (played(metered(12, pauses=pauses, rows=150)).rows[0].totals for pauses in ({}, {11: 600}))
    assert (steady.folds, paused.folds) == (0, 1)


def test_a_miss_that_no_pause_explains_is_charged_to_ctxfold_too(played):
    records = metered(8, fixed=1000, rows=60)
    usage = replies(records)[6]["message"]["usage"]
    usage["cache_creation_input_tokens"] += usage["cache_read_input_tokens"] - 1000
    usage["cache_read_input_tokens"] = 1000
    comparison = played(records)
    assert comparison.rows[0].totals.cost == comparison.whole.cost == pytest.approx(comparison.recorded.cost)


def test_a_client_that_does_not_cache_pays_for_no_writes(played):
    records = metered(5)
    for record in replies(records):
        usage = record["message"]["usage"]
        record["message"]["usage"] = {
            "input_tokens": usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
        }
    whole = played(records).whole
    assert whole.cost == pytest.approx(whole.tokens * PRICES.input / 1e6)


def test_a_request_that_the_log_shows_answered_is_within_the_window(played):
    comparison = played(metered(6, fixed=250_000))
    assert not comparison.whole.beyond_window and comparison.whole.tokens == comparison.recorded.tokens


def test_another_model_gets_the_prompt_and_the_pauses_but_no_recorded_bill(played):
    comparison = played(metered(6, fixed=9000, pauses={3: 9000}), model="gpt-4o")
    assert not comparison.recorded.calls and comparison.runs[0].fixed == pytest.approx(9000, rel=0.05)
    assert comparison.whole.cached_tokens < 0.7 * comparison.whole.tokens


def test_the_difference_between_two_tokenizers_is_not_taken_for_a_prompt(played):
    records = metered(6, fixed=9000, rows=300)
    for call, record in enumerate(replies(records)):
        record["message"]["usage"]["input_tokens"] += 2000 * call  # the log's model takes more for each result
    assert played(records, model="gpt-4o").runs[0].fixed == pytest.approx(9000, abs=50)


@pytest.mark.parametrize("call", [0, 3])
@pytest.mark.parametrize(
    "usage",
    [
        None,
        "lots",
        {"input_tokens": "12"},
        {"input_tokens": -5},
        {"input_tokens": 0},
        {"input_tokens": 10**15},
        {"input_tokens": float("nan")},
        {"input_tokens": 9000, "iterations": 7},
        {"input_tokens": 9000, "cache_creation": {"ephemeral_1h_input_tokens": "all"}},
        {"input_tokens": 9000, "cache_creation": {"ephemeral_1h_input_tokens": 10**9}},
    ],
    ids=str,
)
def test_a_malformed_usage_changes_no_figure_and_the_rest_is_not_shown_as_the_whole_bill(played, usage, call):
    records = metered(8, fixed=9000)
    sound = played(records).whole
    replies(records)[call]["message"]["usage"] = usage
    comparison = played(records)
    assert comparison.whole == sound and comparison.table()[1][0] == "send everything"
    assert "logged for 7 of 8 calls" in " ".join(comparison.notes)
    assert ("malformed" in " ".join(comparison.notes)) == (usage is not None)


def test_counts_may_be_written_with_a_point(played):
    records = metered(4, fixed=9000, lifetime=3600)
    assert played(json.loads(json.dumps(records), parse_int=float)).recorded == played(records).recorded


def test_one_odd_usage_does_not_set_the_fixed_prompt(played):
    records = metered(8, fixed=9000)
    replies(records)[0]["message"]["usage"] = {"input_tokens": 90_000}
    assert played(records).runs[0].fixed == pytest.approx(9000, abs=10)


@pytest.mark.parametrize("time", [None, "", "noon", [], True, 1.7e12, float("inf"), stamp(-(10**8)), stamp(10**8)])
def test_a_malformed_timestamp_is_no_pause(played, time):
    records = without_usage(metered(8, pauses=dict.fromkeys(range(8), 200)))
    sound = played(records).whole
    replies(records)[4]["timestamp"] = time
    assert played(records).whole == sound
