"""Summaries from fold to fold: updates, rebuilds, levels, and work in the background."""

import asyncio
import functools
import gc
import json
import threading

from ctxfold.summaries import Guideline, Summaries
from ctxfold.threads import caller_loop
from tests.support.summarizers import Recorded, Run, count, faithful, inside, output


def test_an_update_reads_only_the_new_steps():
    model, run = Recorded(), Run()
    run.checks(*"abc").fold(summaries := Summaries(model))
    run.memo, run.cache = json.loads(json.dumps(run.memo, sort_keys=True)), {}
    log = run.checks(*"de").fold(summaries)
    assert "batch_a" in inside("earlier_summary", model.prompts[1])
    assert "batch_a" not in inside("steps", model.prompts[1])
    assert (log.report.covers, log.report.calls) == ("#1-#10", 1)
    assert log.report.input_tokens == count(model.prompts[1])


def test_a_rebuild_brings_back_what_the_updates_forgot():
    def forgetful(prompt):
        return faithful(prompt.replace("earlier_summary", "ignored"))

    summaries, run = Summaries(forgetful, rebuild_every=2), Run()
    texts = [run.checks(f"{name}1", f"{name}2").fold(summaries).text for name in "abcd"]
    assert ["batch_a1" in text for text in texts] == [True, False, True, False]


def test_a_failed_rebuild_keeps_the_summary_that_it_was_to_replace():
    summaries, run = Summaries(faithful, rebuild_every=2, window=2000), Run()
    run.checks(*range(18)).fold(summaries)
    before = run.checks(18, 19).fold(summaries)
    summaries.model = Recorded(faithful, OSError("down"))
    assert run.checks(*"ab").fold(summaries).text == before.text
    summaries.model = model = Recorded()
    assert "batch_c" in run.checks("c").fold(summaries).text
    assert len(model.prompts) == 1


def test_a_long_conversation_is_told_in_chapters_so_that_a_fold_costs_the_same_at_any_age():
    summaries, run = Summaries(faithful, window=2000, rebuild_every=2), Run()
    logs = [run.checks(*range(start, start + 10)).fold(summaries, room=2000) for start in range(0, 300, 10)]
    assert max(log.report.calls for log in logs[15:]) <= max(log.report.calls for log in logs[:15])
    assert logs[-1].text.count("model-written") > 2 and logs[-1].report.covers == "#1-#600"
    assert logs[-1].text.count("Pending:") == 1


def test_older_subtasks_shrink_to_key_facts_and_then_give_way():
    summaries = Summaries(faithful)
    run = Run().checks(*"ab", subtask="read").checks(*"cd", subtask="mend").checks(*"ef", subtask="test")
    assert run.fold(summaries).text.count("Summary of") == 3
    tight = run.fold(summaries, room=95).text
    assert tight.startswith("Key facts of #1-#4, subtask read (model-written):\nKey data: batch_a batch_b\n")
    assert "Summary of #9-#12, subtask test" in tight
    assert run.fold(summaries, room=45).report.covers == "#9-#12"
    for room in range(100):
        run.fold(summaries, room)


def test_a_late_summary_enters_the_next_fold_of_its_own_branch_only():
    release, trunk = threading.Event(), Run().checks(*"ab")
    summaries = Summaries(lambda prompt: release.wait() and faithful(prompt), background=True)
    ours, theirs = trunk.branch().checks("secret"), trunk.branch().checks("other", "more")
    first = ours.fold(summaries)
    assert (first.text, first.report.outcome) == ("", "pending")
    assert ours.checks("c").fold(summaries).report.outcome == "pending"
    release.set()
    ours.settle()
    assert theirs.fold(summaries).text == ""
    late = ours.checks("d").fold(summaries)
    assert "batch_secret" in late.text
    assert (late.report.outcome, late.report.covers, late.report.calls) == ("written", "#1-#6", 1)


def test_a_failure_in_the_background_is_reported_at_the_next_fold():
    summaries, run = Summaries(Recorded(OSError("down")), background=True), Run()
    run.checks(*"abc").fold(summaries)
    run.settle()
    assert run.checks("d").fold(summaries).report.reason == "OSError: down"


def test_work_stops_when_its_conversation_is_forgotten():
    release = threading.Event()
    model, run = Recorded(lambda prompt: release.wait() and faithful(prompt)), Run().checks(*range(30))
    run.fold(summaries := Summaries(model, background=True, window=2000))
    thread = run.cache[summaries][0].thread
    del run
    gc.collect()
    release.set()
    thread.join(10)
    assert not thread.is_alive() and len(model.prompts) <= 1


def test_an_async_summariser_runs_on_the_callers_loop_or_else_on_one_lasting_loop():
    loops = []

    async def model(prompt):
        loops.append(asyncio.get_running_loop())
        return faithful(prompt)

    def fold():
        assert "batch_c" in Run().checks(*"abc").fold(Summaries(model, timeout=10)).text

    async def main():
        caller_loop.set(asyncio.get_running_loop())
        fold()  # blocks the caller's loop, which therefore cannot serve
        await asyncio.to_thread(fold)
        return asyncio.get_running_loop()

    fold()
    callers = asyncio.run(main())
    assert loops[0] is loops[1] and loops[2] is callers


def test_results_are_condensed_only_on_request_and_under_their_own_guideline():
    model, text = Recorded(), output("batch_a") * 9
    assert Summaries(model).condense(text, 100, "why?", count) == (None, None)
    summaries = Summaries(model, results=True, guideline=Guideline(output="Keep the first line."))
    assert summaries.condense(text, 100, "why?", count)[0] == "[Shortened by a model]\nbatch_a was checked"
    assert len(model.prompts) == 1 and "Keep the first line." in model.prompts[0]


def test_a_guideline_file_may_have_either_section_or_no_heading(tmp_path):
    path = tmp_path / "guideline.txt"
    for text, expected in {
        "\ufeffKeep ids.\r\n": Guideline(history="Keep ids."),
        "[Tool output]\nKeep errors.": Guideline(output="Keep errors."),
        str(Guideline("保留订单号", "b")): Guideline("保留订单号", "b"),
    }.items():
        path.write_text(text, encoding="utf-8")
        assert Summaries(faithful, guideline=path).guideline == expected


def test_the_repr_names_what_changes_a_summary_and_nothing_private():
    keyed = Summaries(functools.partial(faithful, key="sk-secret"))
    assert repr(keyed) == repr(Summaries(faithful, timeout=5))
    assert repr(keyed) != repr(keyed.but(guideline=Guideline("Keep ids.")))
    assert "0x" not in repr(Summaries(Recorded()))
