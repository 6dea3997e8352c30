"""The eight guarantees, over random histories, budgets, strategies, edits and branches, in every format."""

import copy
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxfold import Context, count_tokens
from tests.support.dialects import DIALECTS, text_in
from tests.support.runs import SYSTEM, TASK, RandomAgent
from tests.support.summarizers import faithful

SEEDS = range(int(os.environ.get("CTXFOLD_SEEDS", 8)))
STRATEGIES = [None, None, None, "truncate", "mask", "window", "priority", "mask,steplog", "facts"]


class Session:
    """Plays one conversation through a context, and checks every view."""

    def __init__(self, seed, dialect, context, budget, feeds_back=False, name="a"):
        self.random, self.dialect = random.Random(seed), DIALECTS[dialect]()
        self.agent = RandomAgent(self.random, self.dialect, name)
        self.context, self.budget, self.feeds_back = context, budget, feeds_back
        self.history = [*self.dialect.opening(SYSTEM), self.dialect.user(TASK)]
        self.given, self.view, self.pins = list(self.history), [], []
        self.is_untouched = True

    def fit(self):
        body = self.dialect.body(SYSTEM, self.given)
        before = copy.deepcopy(body)
        self.sent = self.context.fit_request(body)
        last, self.view = self.view, self.sent[self.dialect.field]
        report, shown = self.context.report, text_in(self.view)

        assert count_tokens(self.sent) <= self.budget, "1: it fits"
        assert self.dialect.problems(self.sent) == [], "2: it is valid"
        assert body == before, "2: the caller's objects are left as they are"
        if self.is_untouched and not report.folds:
            assert self.sent == body, "3: it leaves alone what fits"
        if report.folded and self.is_untouched and last:
            assert count_tokens(self.dialect.body(SYSTEM, self.history)) > 0.8 * self.budget, "3: no early fold"
        if not report.folded:
            assert self.view[: len(last)] == last, "4: the prefix is stable"
        assert all(text in text_in(self.sent) for text in [SYSTEM, TASK, self.agent.newest_words, *self.pins]), "5"
        assert self.context.history() == self.history, "6: nothing is lost"
        self.check_gaps(shown)
        assert "TOOL:" not in text_in([each for each in self.view if not self.dialect.is_output(each)]), "7"
        assert not any(each.get("role") == "system" for each in self.view[1:]), "7"

    def check_gaps(self, shown):
        named = {int(ref) for ref in re.findall(r"#(\d+)", shown)}
        for first, last in re.findall(r"#(\d+)-#(\d+)", shown):
            named.update(range(int(first), int(last) + 1))
        for ref, message in enumerate(self.history):
            if message not in self.view and ref not in named:
                lines = self.context.recall(ref).split("\n")
                assert all(line.partition("(")[0] in shown for line in lines if "[image]" not in line), (
                    f"6: no ref for #{ref}"
                )

    def step(self):
        new = self.agent.step(self.sent)
        self.history = self.history + new
        self.given = (self.view if self.feeds_back else self.given) + new

    def pin(self):
        self.pins.append(f"Never drop table {self.random.randrange(10**6)}.")
        self.context.pin(self.pins[-1])
        self.is_untouched = False

    def checkpoint(self):
        return self.history, self.given, self.agent.newest_words

    def rewind(self, checkpoint):
        self.history, self.given, self.agent.newest_words = checkpoint
        self.view = []


def settings(seed):
    chance = random.Random(f"settings {seed}")
    return {"budget": chance.choice([1_800, 2_500, 6_000]), "strategy": chance.choice(STRATEGIES)}


@pytest.mark.parametrize("feeds_back", [False, True], ids=["whole history", "fed back"])
@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_run_with_retries_pins_and_restarts(seed, dialect, feeds_back, tmp_path):
    chosen = settings(seed) | {"store": tmp_path / "store.db", "conversation": "c" if seed % 2 else None}
    if seed % 5 == 4:
        chosen["max_tool_tokens"] = 150
    session = Session(seed, dialect, Context(**chosen), chosen["budget"], feeds_back)
    session.is_untouched = "max_tool_tokens" not in chosen
    checkpoints = []
    for _ in range(40):
        session.fit()
        checkpoints.append(session.checkpoint())
        event = session.random.random()
        if event < 0.05:
            session.fit()
        elif event < 0.12:
            del checkpoints[session.random.randrange(len(checkpoints)) + 1 :]
            session.rewind(checkpoints[-1])
            session.fit()
        elif event < 0.16 and len(session.pins) < 3:
            session.pin()
        elif event < 0.26:
            session.context = Context(**chosen)
            for pin in session.pins:
                session.context.pin(pin)
        session.step()


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_to_old_messages_in_place_are_noticed(seed):
    chosen = settings(seed)
    session = Session(seed, "chat", Context(store=":memory:", **chosen), chosen["budget"])
    for number in range(30):
        session.fit()
        session.step()
        if number % 7 == 6:
            session.random.choice(session.history[2:-1:2]).setdefault("x_edit", []).append(number)
            session.view = []


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", SEEDS[:3])
def test_a_summariser_that_misbehaves_at_random(seed, dialect):
    chance = random.Random(seed)

    def summarizer(prompt):
        if chance.random() < 0.2:
            raise TimeoutError("429 Too Many Requests")
        return chance.choice(["", "I cannot help with that.", prompt * 2, None, *[faithful(prompt)] * 3])

    session = Session(seed, dialect, Context(budget=2_500, store=":memory:", summarizer=summarizer), 2_500)
    for _ in range(30):
        session.fit()
        assert "Too Many" not in text_in(session.view) and "I cannot help" not in text_in(session.view)
        session.step()


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_conversations_that_open_alike_stay_apart_on_one_context(seed):
    context = Context(budget=2_000, store=":memory:")
    names = ["ann", "bob", "cyd", "dee", "eli", "fay"]

    def converse(name):
        number = names.index(name)
        session = Session(f"{seed}{name}", list(DIALECTS)[number % 3], context, 2_000, number % 2, name)
        others = "|".join(other for other in names if other != name)
        for _ in range(25):
            session.fit()
            found = [hit.text for hit in context.search("export column 导出")]
            assert not re.search(rf"({others})\d+x", text_in([session.view, found])), "8: conversations stay apart"
            session.step()

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(converse, names))
