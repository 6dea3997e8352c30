"""Seeded runs give the same views and the same stored bytes as when they were recorded.

After a change that is meant to alter views, record them again: python -m tests.fold.test_golden
The keys never change, or every stored view would be orphaned.
"""

import hashlib
import json
import random
from itertools import product
from pathlib import Path

import openai
import pytest

from ctxfold import Context, Summaries
from ctxfold.strategies import KeyFacts, Mask, SlidingWindow
from ctxfold.summaries import from_client
from tests.support.dialects import DIALECTS
from tests.support.runs import SYSTEM, TASK, RandomAgent, tool_loop, user
from tests.support.summarizers import faithful

RECORDED = Path(__file__).with_name("golden.json")
RUNS = {
    "default": {},
    "fed back": {"max_tool_tokens": 150},
    "named": {"conversation": "c", "strategy": "mask", "modules": {"export": "The nightly export fails on Mondays."}},
    "reminded": {"strategy": "priority", "trigger_rounds": 7},
    "summarised": {"strategy": "window", "summarizer": faithful},
    "facts": {"strategy": "mask,facts"},
}


def last_two(draft):
    return draft.keeping(draft.last_replies(2))


KEYS = {
    "default": {},
    "share": {"budget": 0.01, "window": 150_000},
    "names": {"strategy": "truncate,priority,window,mask,finished,facts,steplog"},
    "objects": {"strategy": [SlidingWindow(4), KeyFacts(3), last_two, Mask(2)]},
    "rounds": {"preset": "research", "trigger_rounds": 20, "max_tool_tokens": {"*": 90, "bash": 200}},
    "hooks": {"summarizer": Summaries(faithful, results=True, verify=True), "tokenizer": len, "is_user": callable},
    "client": {"summarizer": Summaries(from_client(openai.OpenAI(api_key="-", base_url="unused:"), "small"))},
}


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def played(name, dialect_name, seed):
    dialect, chance = DIALECTS[dialect_name](), random.Random(f"{name} {seed}")
    agent, context = RandomAgent(chance, dialect), Context(budget=2_500, store=":memory:", **RUNS[name])
    given, views = [*dialect.opening(SYSTEM), dialect.user(TASK)], []
    for step in range(30):
        passing = [dialect.user(f"<system-reminder>Step {step}.</system-reminder>")] * (name == "reminded")
        sent = context.fit_request(dialect.body(SYSTEM, given + passing))
        if step == 17:
            sent = context.fold()
        views.append([sent, str(context.report)])
        context.observe({"prompt_tokens": context.report.tokens + step})
        if step % 11 == 5:
            context.pin(f"Never drop table {step}.")
            context.tasks.add(f"t{step}", "Check the rows", status="running")
        given = (sent[dialect.field] if name == "fed back" else given) + agent.step(sent)
    records = sorted(context.archive.export("")["records"], key=lambda record: (record["node"], record["slot"]))
    return {"views": digest(views), "stored": digest(records)}


def key_of(settings):
    context = Context(**{"model": "gpt-4o", "budget": 1_500, "store": ":memory:"} | settings)
    context.pin("Be brief.")
    context.fit([*tool_loop(0), user("Go.")])
    [record] = [each for each in context.archive.export("")["records"] if each["slot"].startswith("view:")]
    return f"{record['node']} {record['slot']}"


CASES = list(product(RUNS, DIALECTS, range(2)))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_views_and_stored_bytes(case):
    assert played(*case) == json.loads(RECORDED.read_text())["runs"][str(case)]


@pytest.mark.parametrize("name", KEYS)
def test_the_keys_that_views_are_filed_under(name):
    assert key_of(KEYS[name]) == json.loads(RECORDED.read_text())["keys"][name]


if __name__ == "__main__":
    recorded = json.loads(RECORDED.read_text()) | {"runs": {str(case): played(*case) for case in CASES}}
    RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")
