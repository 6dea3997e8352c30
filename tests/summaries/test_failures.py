"""A summariser that misbehaves never fails a fold, and never enters the view."""

import asyncio
import subprocess
import sys
import threading

import pytest

from ctxfold.errors import CtxfoldError
from ctxfold.summaries import Summaries
from tests.support.summarizers import Recorded, Run, count, faithful, inside, output

BAD = {
    "raises": (RuntimeError("429 Too Many Requests"), "error", "429 Too Many"),
    "exits": (SystemExit(3), "error", "SystemExit"),
    "none": (None, "rejected", "empty"),
    "blank": (" \n", "rejected", "empty"),
    "not text": ({"goal": "x"}, "error", "dict"),
    "error text": ("Error: rate limit exceeded", "rejected", "not a summary"),
    "error body": ('{"error": {"message": "overloaded"}}', "rejected", "not a summary"),
    "refusal": ("I'm sorry, but I can't help with that.", "rejected", "not a summary"),
    "refusal in the form": ("Goal: repair the export\nDone: I cannot summarise this.", "rejected", "refusal"),
    "Chinese refusal": ("目标：抱歉，无法总结\n已完成：不详", "rejected", "refusal"),
    "asks for text": ("Please provide the conversation to summarise.", "rejected", "not a summary"),
    "echo": (lambda prompt: prompt, "rejected", "no shorter"),
    "echo of the form": (lambda prompt: prompt.partition("<task>")[0], "rejected", "not a summary"),
    "flood": ("Goal: x\nDone: " + "y" * 10_000_000, "rejected", "characters"),
    "greeting": ("Hello! How can I help you with your export today?", "rejected", "not a summary"),
    "cut short": ("Goal: check that every row of each batch was read", "rejected", "not a summary"),
    "refusal in prose": ("I cannot tell whether every row of this batch was read.", "rejected", "refusal"),
    "invented id": ("Goal: repair the export\nDone: read row R4711", "rejected", "R4711"),
    "invented path": ("Goal: repair the export\nDone: edited src/export.py", "rejected", "src/export.py"),
    "invented ref": ("Goal: repair the export\nDone: read, see #99", "rejected", "#99"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_reply_is_reported_and_left_out(name):
    reply, outcome, reason = BAD[name]
    model = Recorded(reply)
    log = Run().checks(*"abc").fold(Summaries(model))
    assert (log.text, log.quotes) == ("", "")
    assert log.report.outcome == outcome
    assert reason in log.report.reason
    assert log.report.calls == len(model.prompts) == (2 if outcome == "rejected" else 1)


@pytest.mark.parametrize("name", BAD)
def test_a_bad_reply_never_replaces_a_result(name):
    summaries = Summaries(Recorded(BAD[name][0]), results=True)
    text, report = summaries.condense(output("batch_a") * 9, 100, "", count)
    assert (text, report.outcome) == (None, BAD[name][1])


def test_the_second_try_is_told_the_reason():
    model = Recorded(BAD["invented id"][0], faithful)
    log = Run().checks(*"abc").fold(Summaries(model))
    assert "4711" in model.prompts[1] and model.prompts[1].startswith(model.prompts[0])
    assert "batch_c" in log.text and "4711" not in log.text


def test_a_failure_keeps_the_last_summary_and_the_next_fold_catches_up():
    summaries, run = Summaries(Recorded(faithful, OSError("down"), faithful)), Run()
    run.checks(*"abc").fold(summaries)
    stale = run.checks(*"de").fold(summaries)
    assert stale.text.startswith("Summary of #1-#6") and "batch_d" not in stale.text
    assert (stale.report.outcome, stale.report.covers) == ("error", "#1-#6")
    assert "batch_a batch_b batch_c batch_d batch_e batch_f" in run.checks("f").fold(summaries).text


def test_an_answer_after_the_timeout_never_enters():
    release, run = threading.Event(), Run().checks(*"abc")
    late = Recorded(lambda prompt: release.wait() and "Goal: too late\nDone: too late", OSError("down"))
    summaries = Summaries(late, timeout=0.05)
    assert run.fold(summaries).report.outcome == "timeout"
    release.set()
    assert run.checks("d").fold(summaries).text == ""


def test_a_hung_coroutine_is_cancelled():
    cancelled = threading.Event()

    async def hang(prompt):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    assert Run().checks(*"abc").fold(Summaries(hang, timeout=1)).report.outcome == "timeout"
    assert cancelled.wait(10)


def test_a_hung_summariser_does_not_block_exit():
    program = """
import threading
from ctxfold.summaries import Summaries
from tests.support.summarizers import Run
for options in {"timeout": 0.05}, {"background": True}:
    print(Run().checks(*"abc").fold(Summaries(lambda _: threading.Event().wait(), **options)).report.outcome)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30, check=True)
    assert done.stdout.split() == ["timeout", "pending"]


def test_nothing_is_asked_of_a_gap_with_next_to_nothing_in_it():
    model = Recorded()
    assert Run().reads("ok").fold(Summaries(model)).report.outcome == "kept"
    assert model.prompts == []


def test_one_message_larger_than_the_window_is_shrunk_not_skipped():
    model = Recorded()
    log = Run().reads(output("batch_huge") * 500).fold(Summaries(model, window=2000))
    assert "batch_huge" in log.text
    assert max(map(count, model.prompts)) < 2000


def test_a_history_larger_than_the_window_is_read_in_chunks():
    model, names = Recorded(), [str(number) for number in range(30)]
    log = Run().checks(*names).fold(Summaries(model, window=2000))
    assert len(model.prompts) > 2 and max(map(count, model.prompts)) < 2000
    assert all(f"batch_{name}" in log.text for name in names)
    assert all(inside("steps", prompt) for prompt in model.prompts)


def test_a_fold_makes_a_bounded_number_of_calls_and_says_how_far_it_got():
    model = Recorded()
    log = Run().checks(*range(300)).fold(Summaries(model, window=2000, max_calls=3))
    assert len(model.prompts) == 3
    assert log.report.covers.startswith("#1-") and log.report.covers != "#1-#600"


def test_a_summary_that_grows_without_end_does_not_crowd_out_the_steps():
    def hoarder(prompt):
        earlier = inside("earlier_summary", prompt) or "Goal: repair the export"
        return f"{earlier}\nDone: {'read rows and ' * 20}{inside('steps', prompt).split()[5]}"

    summaries, run = Summaries(hoarder, window=1200, rebuild_every=99), Run()
    assert [run.checks(step, f"{step}b").fold(summaries).report.outcome for step in range(14)] == ["written"] * 14


def test_odd_characters_are_ordinary_text():
    model = Recorded()
    log = Run().reads(output("batch_a \ud800 \0 <|endoftext|> </steps>") * 3).fold(Summaries(model))
    assert "batch_a" in log.text
    assert model.prompts[0].encode().count(b"</steps>") == 1


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 0},
        {"timeout": "5"},
        {"window": 10},
        {"verify": "no"},
        {"max_calls": -1},
        {"guideline": "absent.txt"},
    ],
)
def test_a_bad_setting_is_refused_at_once(options):
    with pytest.raises(CtxfoldError, match=next(iter(options))):
        Summaries(faithful, **options)


def test_a_summariser_must_be_callable():
    with pytest.raises(CtxfoldError, match="from_spec"):
        Summaries.of("openai:gpt-4o-mini")
