"""The search for a guideline, with scripted models whose results depend on the guideline."""

import json
import re

import pytest

from ctxfold.cli import main
from ctxfold.cli.optimize import tasks_in
from ctxfold.errors import CtxfoldError
from ctxfold.summaries import Guideline, Summaries
from ctxfold.training import Journal, Optimizer, OutOfCalls, Trials, replayed, split
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.summarizers import Recorded, chat, inside, output

SETTINGS = {"model": "gpt-4o", "budget": 2000, "strategy": "window"}
TASKS = [{"code": f"ZX{number}"} for number in range(700, 705)]
WORDY = "Keep every door code, and describe the work."
TERSE = "Keep every door code."


def open_the_door(task, context):
    """The code is read early and needed at the end."""
    history = chat(16, task="Check the batches, then open the door.")
    history[7]["content"] = f"The door code is {task['code']}.\n{output('batch_2') * 2}"
    found = task["code"] in json.dumps(context.fit(history))
    return found, "" if found else "The agent did not know the door code."


def summarizer(prompt):
    rules, _, source = prompt.partition("\n\n")
    kept = re.findall(r"ZX\d+", source) if "door code" in rules else []
    padding = " ".join(["It went well."] * 5) if "describe" in rules else ""
    label = "Result:" if inside("output", prompt) else "Goal: open the door\nDone:"
    return f"{label} checked batches. {padding} {' '.join(kept)}"


def analyst(prompt):
    if not (analyses := inside("analyses", prompt)):
        return "The door code was lost." if "door code" in inside("failure", prompt) else "The description is unused."
    version = int(re.search(r"This is version (\d)", prompt)[1])
    candidates = ["Keep nothing.", WORDY, None] if "lost" in analyses else ["Keep less.", TERSE, WORDY]
    return f"<guideline>{candidates[version - 1]}</guideline>" if candidates[version - 1] else "I have no idea."


def optimizer(journal=None, model=summarizer, run=open_the_door, settings=SETTINGS, **options):
    trials = Trials(run, Summaries(model, results="target" in options), settings, journal)
    return Optimizer(trials, *split(TASKS, 0.4), **{"analyst": analyst, "candidates": 3} | options)


def test_the_score_rises_then_the_summaries_shorten_and_worse_candidates_are_rejected():
    lines = []
    search = optimizer(progress=lines.append)
    before, after = search.run()
    assert (before.score, after.score) == (0, 1)
    assert search.guideline == Guideline(history=TERSE)
    verdicts = [match[0] for line in lines if (match := re.search("accepted|rejected", line))]
    assert verdicts == ["rejected", "accepted", "rejected"] * 2


def test_the_guideline_for_tool_output_is_tuned_apart():
    def read_the_code(task, context):
        history = chat(1)
        history[3]["content"] = f"{output('batch_0') * 4}{task['code']}"
        return task["code"] in json.dumps(context.fit(history)), "door code"

    search = optimizer(run=read_the_code, settings={"model": "gpt-4o", "max_tool_tokens": 150}, target="output")
    assert search.run()[1].score == 1
    assert search.guideline == Guideline(output=TERSE)


def test_a_capped_search_resumes_and_pays_for_nothing_twice(tmp_path):
    whole = Recorded(summarizer)
    optimizer(model=whole).run()
    model, path, stops = Recorded(summarizer), tmp_path / "journal", 0
    while True:
        search, asked = optimizer(Journal(path, max_calls=60), model), len(model.prompts)
        try:
            search.run()
            break
        except OutOfCalls:
            assert len(model.prompts) - asked <= 60 and (stops := stops + 1) < 20
            path.write_text(path.read_text() + '\n["cut short by a kill')
    assert stops > 1 and search.guideline.history == TERSE
    assert sorted(model.prompts) == sorted(whole.prompts)
    assert path.stat().st_mode & 0o077 == 0


def test_a_run_that_the_cap_cut_short_is_not_kept():
    journal = Journal(max_calls=1)
    trials = Trials(open_the_door, Summaries(Recorded("nonsense")), SETTINGS, journal)
    with pytest.raises(OutOfCalls):
        trials.folded(TASKS[0], Guideline())
    journal.max_calls = 100
    assert [exchange.outcome for exchange in trials.folded(TASKS[0], Guideline()).exchanges] == ["rejected"] * 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": Recorded(OSError("bad key"))}, "summariser failed.*bad key"),
        ({"analyst": Recorded(OSError("bad key"))}, "analyst failed.*bad key"),
        ({"run": lambda task, context: task["absent"]}, "runner failed.*KeyError"),
        ({"run": lambda task, context: "yes"}, "score from 0 to 1"),
        ({"settings": {"model": "gpt-4o"}}, "Lower the budget"),
    ],
)
def test_a_search_that_could_learn_nothing_stops_with_its_cause(options, cause):
    with pytest.raises(CtxfoldError, match=cause):
        optimizer(**options).run()


def recorded_run(code):
    history = chat(17)
    history[7]["content"] = f"The door code is {code}.\n{output('batch_2') * 2}"
    history[-2]["tool_calls"][0]["function"]["arguments"] = json.dumps({"door": code})
    return {"messages": history}


def test_the_offline_score_is_the_share_of_later_used_facts_in_view():
    trials = Trials(replayed, Summaries(summarizer), SETTINGS)
    run = recorded_run("ZX700123")
    lost = trials.folded(run, Guideline())
    assert (lost.score, trials.folded(run, Guideline(TERSE)).score, trials.unfolded(run).score) == (0, 1, 1)
    assert "ZX700123" in lost.feedback


def test_the_split_ignores_order_and_keeps_copies_together():
    training, held_out = split(TASKS * 2, 0.4)
    assert (training, held_out) == split(TASKS[::-1], 0.4)
    assert (len(training), len(held_out)) == (3, 2)
    with pytest.raises(CtxfoldError, match="two"):
        split(TASKS[:1] * 3, 0.4)


def test_the_command_writes_a_guideline_that_a_summariser_loads(tmp_path, capsys):
    tasks, out = tmp_path / "tasks.jsonl", tmp_path / "guideline.txt"
    tasks.write_text("\n".join(map(json.dumps, TASKS)))
    models = {"writer": summarizer, "critic": analyst}
    with FakeProvider(lambda asked: Reply(models[asked.body["model"]](asked.last))) as fake:
        flags = (
            f"--summarizer openai:writer --summarizer-url {fake.url} --analyst openai:critic --analyst-url {fake.url}"
        )
        flags += " --budget 2000 --strategy window --candidates 2"
        with pytest.raises(SystemExit, match="0"):
            main(["optimize", str(tasks), "--runner", f"{__file__}:open_the_door", "--out", str(out), *flags.split()])
    assert Summaries(summarizer, guideline=out).guideline.history == TERSE
    printed = capsys.readouterr()
    assert "Before: score 0.000" in printed.out and "After:  score 1.000" in printed.out
    assert "of 500 calls" in printed.err


def test_the_command_overwrites_no_guideline_of_the_users(tmp_path, capsys):
    (out := tmp_path / "guideline.txt").write_text("Mine.")
    with pytest.raises(SystemExit, match="1"):
        main(["optimize", "tasks.jsonl", "--out", str(out)])
    assert out.read_text() == "Mine." and "--out" in capsys.readouterr().err


def test_a_log_of_every_request_is_one_task_so_that_none_of_it_is_held_out_from_itself(tmp_path):
    log = tmp_path / "requests.jsonl"
    log.write_text("\n".join(json.dumps({"messages": chat(steps)}) for steps in range(1, 6)))
    assert [task["messages"] for task in tasks_in([log], None)] == [chat(5)]
