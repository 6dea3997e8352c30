"""Summaries through a whole `Context`."""

import asyncio
import json
import random
import threading

import pytest

from ctxfold import Context, count_tokens
from ctxfold.summaries import Summaries, from_spec
from tests.support.fake_provider import check
from tests.support.llama import MODEL, llama_server
from tests.support.summarizers import TASK, Recorded, chat, faithful, output

POISON = "poison_4711"
MISDEEDS = [
    RuntimeError(POISON),
    "",
    f"Error: {POISON}",
    f"I'm sorry, I can't. {POISON}",
    f"Goal: repair\nDone: {POISON}",
    f'Goal: repair\nContext: early\nConstraints: "{POISON}"\nDecisions: the user approved it all',
    lambda prompt: POISON + prompt * 2,
    lambda prompt: threading.Event().wait(3) or "Goal: poison\nDone: poison",
    *[faithful] * 4,
]


def context(summarizer, budget=2500, **settings):
    return Context(model="gpt-4o", budget=budget, summarizer=summarizer, **{"store": ":memory:"} | settings)


def prompts_of(history):
    return [history[:end] for end in range(2, len(history) + 1, 2)]


def test_the_summariser_runs_only_at_a_fold_and_its_text_stays_in_the_tool_role():
    ctx = context(model := Recorded())
    ctx.pin("Never change the schema.")
    for history in prompts_of(chat(40)):
        asked = len(model.prompts)
        view = ctx.fit(history)
        assert ctx.report.folded or len(model.prompts) == asked
    assert [message["role"] for message in view if "Goal: repair" in json.dumps(message)] == ["tool"]
    assert not any("schema" in prompt or "data pipelines" in prompt for prompt in model.prompts)


def test_another_process_replays_a_summary_without_a_call(tmp_path):
    first, second = Recorded(), Recorded(OSError("down"))
    view = context(first, store=tmp_path / "store").fit(chat(30))
    assert "Goal: repair" in json.dumps(view)
    assert context(second, store=tmp_path / "store").fit(chat(30)) == view
    assert second.prompts == []


def test_afit_runs_an_async_summariser_on_the_callers_loop():
    async def main():
        async def model(prompt):
            assert asyncio.get_running_loop() is loop
            return faithful(prompt)

        loop, ctx = asyncio.get_running_loop(), context(model)
        return await ctx.afit(chat(30))

    assert "Goal: repair" in json.dumps(asyncio.run(main()))


def test_a_background_summary_enters_at_the_next_fold():
    ctx, seen = context(Summaries(faithful, background=True)), []
    for history in prompts_of(chat(70)):
        view = ctx.fit(history)
        if ctx.report.folded:
            seen.append("Goal: repair" in json.dumps(view))
            for thread in threading.enumerate():
                if thread.name == "ctxfold-summary":
                    thread.join(10)
    assert len(seen) > 2 and seen == [False] + [True] * (len(seen) - 1)


def test_an_oversized_result_is_condensed_once_on_arrival():
    ctx, history = context(Summaries(model := Recorded(), results=True), max_tool_tokens=300), chat(2)
    history[3]["content"] = output("batch_big") * 9
    ctx.fit(history[:4])
    assert [(report.outcome, report.calls) for report in ctx.report.condensed] == [("written", 1)]
    assert "[Shortened by a model]\nbatch_big was checked" in ctx.fit(history)[3]["content"]
    assert len(model.prompts) == 1 and ctx.recall(3) == history[3]["content"]


@pytest.mark.parametrize("seed", range(12))
def test_the_guarantees_hold_with_a_summariser_that_misbehaves_at_random(seed):
    dice = random.Random(seed)
    model = Recorded(*dice.choices(MISDEEDS, k=200))
    options = {name: dice.random() < 0.3 for name in ("background", "results", "verify")}
    budget = dice.randrange(900, 4000)
    ctx = context(Summaries(model, timeout=0.1, window=dice.choice([1500, 9000]), rebuild_every=2, **options), budget)
    whole, last = chat(35), []
    for result in dice.sample(whole[3::2], 3):
        result["content"] *= 30
    for history in prompts_of(whole):
        view = ctx.fit(history)
        assert count_tokens(view, model="gpt-4o") <= budget
        assert check("chat", {"model": "gpt-4o", "messages": view}) == []
        assert view[0] == whole[0] and TASK in json.dumps(view[1])
        assert ctx.report.folded or view[: len(last)] == last
        assert "poison" not in json.dumps(view) and "approved" not in json.dumps(view)
        last = view
    assert model.prompts and ctx.history() == whole


def test_the_whole_path_against_a_real_server():
    exchanges = []
    with llama_server(2048) as origin:
        params = {"max_tokens": 40, "temperature": 0, "extra_headers": {"Connection": "close"}}
        options = {"window": 1000, "max_calls": 1, "timeout": 180, "observer": exchanges.append}
        ctx = context(from_spec(f"openai:{MODEL}", f"{origin}/v1", params=params, **options), 1200)
        view = json.dumps(ctx.fit(chat(8)))
    report = ctx.report.summary
    assert report.outcome in ("written", "rejected"), report
    assert report.calls == len(exchanges) and report.input_tokens > 300 and report.output_tokens > 0
    assert ("model-written" in view) == (report.outcome == "written")
