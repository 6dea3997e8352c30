import json
import os
import re

import pytest

from ctxfold import CtxfoldError
from ctxfold.replay import Comparison, Totals, replay
from ctxfold.replay.trial import Policy, Run
from ctxfold.tokens.models import prices
from tests.cli.conftest import ctxfold  # noqa: F401
from tests.replay.samples import claude_code, codex, forgetful, lines, metered
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.runs import tool_loop, user
from tests.support.summarizers import Recorded, inside

ALONE = {"strategies": [], "budgets": []}


def literal_reader(prompt):
    """Asks about tables, and answers only from what it is shown."""
    if excerpt := inside("excerpt", prompt):
        number = re.search(r"table_(\d+)x", excerpt)[1]
        return f"Question: Which table came at step {number}?\nAnswer: table_{number}x"
    if view := inside("conversation", prompt):
        name = "table_{}x".format(*re.findall(r"came at step (\d+)", prompt))
        return f"It is {name}." if name in view else "Unknown."
    return "No."


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs"
    (folder / "deeper").mkdir(parents=True)
    (folder / "chat.json").write_text(json.dumps({"model": "gpt-4o", "messages": forgetful()}))
    (folder / "deeper" / "claude.jsonl").write_text(lines(claude_code(12)) + '{"type": "us', "utf-8")
    (folder / "codex.jsonl").write_text(lines(codex(12)))
    (folder / "package.json").write_text('{"name": "x"}')
    (folder / "notes.txt").write_text("not looked at")
    return folder


def test_strategies_and_budgets_are_compared():
    comparison = replay(forgetful(), 1500, model="gpt-4o")
    rows = {(row.strategy, row.budget): row.totals for row in comparison.rows}
    assert list(rows) == [(name, 1500) for name in ("steplog", "mask", "truncate")] + [
        ("steplog", budget) for budget in ("auto", 750, 3000, 6000)
    ]
    assert all(totals.peak <= budget for (_, budget), totals in rows.items() if budget != "auto")
    assert rows["steplog", 1500].facts_lost < rows["truncate", 1500].facts_lost
    whole, rates = comparison.whole, prices("gpt-4o")
    fresh = whole.tokens - whole.cached_tokens
    assert whole.cost == pytest.approx((fresh * rates.cache_write + whole.cached_tokens * rates.cache_read) / 1e6)


@pytest.mark.parametrize(
    ("rows", "budget"),
    [
        ({20: (30, 90, 0), 30: (50, 25, 0), 40: (70, 1, 0)}, 30),
        ({20: (30, 90, 0), 30: (50, 45, 0), 40: (70, 30, 0)}, 40),
        ({20: (30, 0, 1), 30: (50, 0, 0), 40: (70, 0, 0)}, 30),
        ({20: (30, 90, 0), 30: (95, 0, 0), 40: (120, 0, 0)}, None),
        ({20: (68, 0, 0), "auto": (70, 0, 0)}, "auto"),
        ({20: (60, 0, 0), "auto": (70, 0, 0)}, 20),
        ({10: (30, 0, 0), 50: (70, 0, 0), 51: (30, 0, 0)}, 50),
    ],
    ids=[
        "cheapest with few blind steps",
        "fewest blind steps",
        "never one that is exceeded",
        "none is worth it",
        "the default, if it is nearly as cheap",
        "a budget that is clearly cheaper",
        "never below the fixed prompt or above the window",
    ],
)
def test_the_recommended_budget(rows, budget):
    comparison = Comparison([Policy("steplog", each, {}) for each in rows])
    totals = [
        Totals(cost=cost / 2, look_cost=cost / 2, calls=1000, folds=1, facts=1000, blind=blind, over_budget=over)
        for cost, blind, over in rows.values()
    ]
    comparison.add(Run("run", "", 1, 10, 50, Totals(cost=100), dict(enumerate(totals))))
    assert comparison.to_json()["recommended_budget"] == budget
    assert comparison.advice[0].startswith(f"Recommended budget: {budget}" if budget else "Use the default")
    assert comparison.recipe.command.endswith(f"--budget {budget or 'auto'}")


@pytest.mark.parametrize(("cost", "cause"), [(30, "hide more"), (95, "only a long run repays")])
def test_no_recommendation_comes_with_its_true_cause(cost, cause):
    comparison = Comparison([Policy("steplog", 20, {})])
    totals = Totals(cost=cost, calls=1000, folds=1, facts=1000, blind=90)
    comparison.add(Run("run", "", 1, 10, 50, Totals(cost=100), {0: totals}))
    assert cause in comparison.advice[1]


def test_auto_is_the_default_and_impossible_budgets_are_left_out(tmp_path):
    (tmp_path / "log").write_text(lines(metered(40, fixed=20_000, rows=100)))
    comparison = replay(tmp_path / "log", window=100_000)
    assert [row.budget for row in comparison.rows] == ["auto"] * 3 + [32_000, 64_000, 96_000]
    assert comparison.rows[0].totals.folds and comparison.rows[0].totals.net_cost < comparison.whole.cost
    assert "above the window: 16,000; 128,000." in " ".join(comparison.notes)


def test_what_is_to_be_copied_has_the_settings_and_nothing_from_the_log():
    body = {"model": "claude'; rm -rf ~ #", "messages": forgetful(2)}
    command, code = replay(body, strategy="finished, mask", window=9000, **ALONE).recipe
    assert command == (
        "ctxfold serve --upstream https://api.anthropic.com --budget auto --strategy 'finished, mask' --window 9000"
    )
    assert code == 'client = ctxfold.wrap(client, budget="auto", strategy="finished, mask", window=9000)'


def test_no_figure_compares_with_a_request_that_the_model_would_refuse():
    comparison = replay(forgetful(40), 1500, model="gpt-4o", window=3000, **ALONE)
    whole, own = comparison.whole, comparison.rows[0].totals
    shorter = replay(forgetful(40 - whole.beyond_window), 1500, model="gpt-4o", window=3000, **ALONE)
    assert whole.beyond_window and whole.peak <= 3000 and not shorter.whole.beyond_window
    assert (whole.tokens, whole.cost, own.net_cost) == (
        shorter.whole.tokens,
        shorter.whole.cost,
        shorter.rows[0].totals.net_cost,
    )
    assert own.calls == 40 and own.cost_beyond_window and "would be refused" in " ".join(comparison.notes)


def test_a_budget_above_the_window_is_not_said_to_fit():
    comparison = replay({"model": "gpt-4", "messages": forgetful(30, 60)}, 10**6, **ALONE)
    assert "would refuse some calls" in comparison.headline and not comparison.recommended


def test_a_run_that_reuses_nothing_is_no_ground_for_a_recommendation():
    comparison = replay(tool_loop(80), 2000, **ALONE)
    assert comparison.rows[0].totals.cost < 0.8 * comparison.whole.cost
    assert not comparison.recommended and "too few" in comparison.advice[1]


def test_an_unknown_model_gets_figures_and_their_assumptions():
    body = {"model": "house-7", "messages": forgetful()}
    assumed, given = replay(body, 1500, **ALONE), replay(body, 1500, price=6, **ALONE)
    assert assumed.rows[0].totals.folds and "house-7 are not known" in " ".join(assumed.notes)
    auto = " ".join(replay(body, price=6, **ALONE).notes)
    assert "auto folds only near the window" in auto and "taken to be 200,000" in auto and not prices("house-7")
    assert given.whole.cost == pytest.approx(2 * assumed.whole.cost)


def test_a_budget_that_cannot_be_met_is_counted_and_explained():
    comparison = replay(forgetful(5), 10, **ALONE)
    assert comparison.rows[0].totals.over_budget == 5
    assert "5 calls would not fit" in comparison.headline and comparison.advice[0].startswith("Use a larger budget")


def test_a_budget_that_is_too_small_is_told_so_beside_budgets_that_fit():
    comparison = replay(forgetful(5), 10, strategies=[], budgets=[100_000])
    assert comparison.advice[0].startswith("Use a larger budget") and "change nothing" not in comparison.headline


def test_a_log_of_every_request_is_one_run(tmp_path):
    (tmp_path / "log").write_text(lines({"messages": forgetful(count)} for count in (1, 2, 3, 1, 2)))
    assert [run.messages for run in replay(tmp_path / "log", **ALONE).runs] == [8, 6]


def test_a_folder_gives_the_same_on_several_cores_and_says_what_it_skipped(logs):
    shares = []
    one, two = replay(logs, 1500, **ALONE), replay(logs, 1500, jobs=2, progress=shares.append, **ALONE)
    assert one.to_json() == two.to_json()
    assert len(one.runs) == len(shares) == 3 and shares == sorted(shares)
    assert one.whole.tokens == sum(run.whole.tokens for run in one.runs)
    half_written, skipped = one.warnings
    assert "Line 39 of" in half_written and "package.json" in skipped


def test_the_summariser_runs_for_one_row_and_is_accounted_for():
    summarizer = Recorded()
    comparison = replay(forgetful(), 2000, summarizer=summarizer, jobs=2)
    first, *others = comparison.rows
    assert first.strategy == "steplog + summary" and first.totals.summarizer_tokens
    assert first.totals.summarizer_calls == len(summarizer.prompts) > 0
    assert not any(row.totals.summarizer_calls for row in others)


def test_a_summariser_that_fails_is_reported():
    [warning] = replay(forgetful(), 2000, summarizer=Recorded(OSError("no route")), **ALONE).warnings
    assert "no route" in warning


def test_a_reader_answers_more_from_a_view_that_keeps_more():
    log, cut = replay(forgetful(), 2000, reader=literal_reader, strategies=["truncate"], budgets=[]).rows
    assert log.totals.questions == cut.totals.questions == 10
    assert log.totals.answered > cut.totals.answered > 0


def test_a_reply_in_other_words_is_graded_and_an_invented_answer_is_no_question():
    reader = Recorded("Index 142", "No.", "forty-two", "Yes.")
    totals = replay(forgetful(), 2000, reader=reader, questions=[("Which?", "42")] * 2, **ALONE).rows[0].totals
    assert (totals.questions, totals.answered) == (2, 1)
    assert (
        not replay(forgetful(), 2000, reader=Recorded("Question: A?\nAnswer: B-52"), **ALONE).rows[0].totals.questions
    )


class TestCommand:
    @pytest.fixture
    def run(self, ctxfold, logs):  # noqa: F811
        return lambda *arguments, **more: ctxfold("replay", *arguments, **more)

    def test_it_prints_a_table_and_touches_no_store(self, run, tmp_path):
        (tmp_path / "settings.toml").write_text('store = "mine.db"\nconversation = "c"\nbudget = 1500')
        outcome = run("logs/chat.json", "--config", "settings.toml")
        assert outcome.status == 0 and "With a budget of 1,500 tokens" in outcome.out
        assert "\n  ctxfold serve --upstream https://api.openai.com --budget " in outcome.out
        assert re.search(r"truncate +1,500", outcome.out)
        assert not os.listdir(os.environ["CTXFOLD_HOME"]) and sorted(os.listdir()) == ["logs", "settings.toml"]

    def test_json_and_a_private_report(self, run, tmp_path):
        outcome = run(
            "logs", "--budget=1500", "--against=window", "--against=900", "--json", "--html=r.html", "--jobs=1"
        )
        rows = [(row["strategy"], row["budget"]) for row in outcome.json["rows"]]
        assert rows == [("steplog", 1500), ("window", 1500), ("steplog", 900)]
        assert "Line 39" in outcome.err and (tmp_path / "r.html").stat().st_mode & 0o077 == 0

    def test_a_report_that_is_overwritten_becomes_private(self, run, tmp_path):
        (report := tmp_path / "r.html").touch()
        report.chmod(0o666)
        rows = run("logs/chat.json", "--budget=1500", "--against=auto", "--json", "--html=r.html").json["rows"]
        assert [row["budget"] for row in rows] == [1500, "auto"] and report.stat().st_mode & 0o077 == 0

    def test_a_reader_behind_an_api_with_the_users_questions(self, run, tmp_path):
        asked = [{"question": f"Which came at step {n}?", "answer": f"table_{n}x"} for n in ("027", "777")]
        (tmp_path / "q.jsonl").write_text(lines(asked))
        with FakeProvider(lambda request: Reply(literal_reader(request.messages[-1]["content"]))) as fake:
            reader = ["--reader=openai:gpt-4o", f"--reader-url={fake.url}/v1", "--questions=q.jsonl"]
            row = run("logs/chat.json", "--budget=2000", "--against=2000", "--json", *reader).json["rows"][0]
        assert (row["questions"], row["answered"]) == (2, 1)

    def test_a_transcript_cannot_drive_the_terminal(self, run):
        outcome = run("-", stdin=json.dumps({"model": "\x1b[2J[red]x", "messages": forgetful(2)}))
        assert "\x1b" not in outcome.out and "[red]x" in outcome.out

    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            (["missing.json"], "No such file"),
            (["logs/notes.txt"], "not JSON"),
            (["-"], "no call to replay"),
            (["logs", "--budget=0"], "positive"),
            (["logs", "--budget=0.5"], "No model is named"),
            (["logs", "--against=magic"], "no strategy 'magic'"),
            (["logs", "--price=-1"], "positive"),
            (["logs", "--questions=3"], "--reader"),
            (["logs", "--html=nowhere/r.html"], "Cannot write"),
            (["logs/chat.json", "--html=logs/chat.json"], "not an HTML file"),
        ],
    )
    def test_a_mistake_gets_one_line(self, run, arguments, cause):
        assert run(*arguments, stdin=lines([user("Hello")])).is_refusal(cause)


def test_a_folder_without_logs(tmp_path):
    with pytest.raises(CtxfoldError, match=r"has no \.json"):
        replay(tmp_path)
