"""Guarantees 9 and 10, over random coding sessions in every format."""

import json
import os
import random
import re
from itertools import pairwise

import pytest

from ctxfold import Context, count_tokens, formats
from tests.support.coding import CodingSession
from tests.support.dialects import DIALECTS, text_in
from tests.support.runs import SYSTEM

SEEDS = range(int(os.environ.get("CTXFOLD_SEEDS", 6)))
COPY = re.compile(r"(?s)\nFile (\S+), as of [^\n]*:\n```\n(.*?)\n```")


def folds(name, seed):
    """Each view that a fold has just made, with the session as it then stood."""
    chance = random.Random(seed)
    session, budget = CodingSession(chance, DIALECTS[name]()), chance.choice([6_000, 9_000])
    context = Context(budget=budget, store=":memory:")
    for _ in range(90):
        session.step()
        sent = session.sent = context.fit_request(session.dialect.body(SYSTEM, session.history[:]))
        assert count_tokens(sent) <= budget and session.dialect.problems(sent) == []
        if context.report.folded:
            yield session, sent[session.dialect.field]
    assert context.report.folds


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", DIALECTS)
def test_what_is_in_force_stays(name, seed):
    for session, view in folds(name, seed):
        shown = text_in(view)
        from_tools = text_in([each for each in view if session.dialect.is_output(each)])
        assert all(text in shown for text in [*session.said, *session.lasting, *session.states.values()])
        places = [shown.index(words) for words in session.said]
        assert places == sorted(places), "in order"
        for text in [*session.said, *session.lasting]:
            assert (text in from_tools) == text.startswith(("User has answered", "# ")), "in its own role"
        if modes := re.findall(r"(?s)<system-reminder>.*?</system-reminder>", shown):
            assert modes[-1] == session.states["mode"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", DIALECTS)
def test_a_view_never_misleads(name, seed):
    copies = 0
    for session, view in folds(name, seed):
        shown = text_in(view)
        for command, outcome in re.findall(r"(?m)^#\d+ bash (refund \w+) → (.*)", shown):
            assert outcome.startswith(("FAILED", "exit 3")) == (command in session.failed), "a call has its outcome"
            later = session.said[session.said.index(session.requests[command]) + 1 :]
            assert shown.index(session.requests[command]) < shown.index(command), "steps follow their request"
            assert all(shown.index(command) < shown.index(words) for words in later)
        for table in set(re.findall(r"shop_(k\d+x)_\d", shown)):
            assert f"shop_of_{table} | revenue" in shown and f"FROM {table}" in shown, "a row has its header and query"
        for path, copy in COPY.findall(shown):
            check_copy(copy.split("\n"), session.files[path])
            copies += 1
        for message in map(formats.named(name).read, view):
            assert all(json.dumps(json.loads(call.text)) in session.calls for call in message.only("call")), "no marks"
    assert copies or seed, "the copies are found"


def check_copy(lines, current):
    """Every line is the file's as it is now, indentation included, and lines that touch do so in the file."""
    lines, current = [line for line in lines if line], [line for line in current if line]
    assert [line for line in lines if line not in current and not line.startswith("[…")] == []
    for line, following in pairwise(lines):
        if line in current and following in current:
            assert current.index(following) == current.index(line) + 1
