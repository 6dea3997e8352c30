"""Processes that are killed or that race on one store. Each view that one of them returned is then put to the test."""

import json
import multiprocessing
import random
import re
import time
from collections import Counter
from itertools import chain

from ctxfold import Context
from tests.support.dialects import DIALECTS, text_in
from tests.support.runs import SYSTEM, TASK, RandomAgent

BUDGET = 2_000  # so that about every fourth step folds
KILLS_A_CONVERSATION = 5
MOST_VIEWS, MOST_SECONDS = 8, 0.02  # a process is killed after up to so many views, and up to so much longer

_REFS = re.compile(r"#(\d+)(?:-#(\d+))?")


class Conversation:
    """Its seed decides the API, the messages, and whether it has a name."""

    def __init__(self, seed, store, steps):
        self.dialect = list(DIALECTS.values())[seed % 4]()
        self.settings = {"budget": BUDGET, "store": store, "conversation": f"c{seed}" if seed % 3 else None}
        self.history = [*self.dialect.opening(SYSTEM), self.dialect.user(TASK)]
        agent, opening = RandomAgent(random.Random(seed), self.dialect, f"c{seed}_"), self.body(self.history[:])
        self.ends = []
        for _ in range(steps):
            self.history += agent.step(opening)
            self.ends.append(len(self.history))
        whole = Context(budget=10**8, store=":memory:").prepare(self.body(self.history))
        self.texts = [whole.recall(ref) for ref in range(len(self.history))]

    def body(self, messages):
        return self.dialect.body(SYSTEM, messages)

    def play(self, path, first=0):
        """Writes each view down as soon as it has been returned."""
        with Context(**self.settings) as context, open(path, "wb", buffering=0) as file:
            for step in range(first, len(self.ends)):
                view = context.fit_request(self.body(self.history[: self.ends[step]]))[self.dialect.field]
                file.write(json.dumps(view).encode() + b"\n")
                yield

    def check(self, step, view):
        """A new context that has only the store and the view must recall all that the view names."""
        history, refs = self.history[: self.ends[step]], set()
        for first, last in _REFS.findall(text_in(view)):
            refs.update(range(int(first), int(last or first) + 1))
        with Context(**self.settings) as context:
            if self.settings["conversation"]:
                assert context.history()[: len(history)] == history[: len(context.history())] != []
            assert context.fit_request(self.body(view))[self.dialect.field] == view
            assert context.history() == history
            assert all(context.recall(ref) == self.texts[ref] for ref in refs)
        return Counter(views=1, refs=len(refs))


def kills(store, folder, count):
    """Each conversation goes on from its last view in a new process, which must first return that view again."""
    chance, checked = random.Random(0), Counter()
    for number in range(count):
        if number % KILLS_A_CONVERSATION == 0:
            conversation, known = Conversation(number // KILLS_A_CONVERSATION, store, steps=80), []
        path, first = folder / f"kill-{number}.jsonl", max(len(known) - 1, 0)
        path.touch()
        process, awaited = _forked(conversation.play(path, first)), chance.randint(0, MOST_VIEWS)
        while process.is_alive() and path.read_bytes().count(b"\n") < awaited:
            time.sleep(0.002)
        time.sleep(chance.uniform(0, MOST_SECONDS))
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        views = _views_in(path)
        assert views[:1] == known[first:] or not (views and known)
        known[first : first + len(views)] = views
        checked += sum(map(conversation.check, range(first, len(known)), views), Counter(kills=process.exitcode == -9))
    return checked


def crowd(store, folder, steps, processes=8):
    """Each process takes turns at a conversation of its own, and at two that all of them play at once."""
    shared = [Conversation(seed, store, steps) for seed in (100, 102)]
    parts = [[*shared, Conversation(seed, store, steps)] for seed in range(processes)]
    paths = [[folder / f"crowd-{number}-{place}.jsonl" for place in range(3)] for number in range(processes)]
    workers = [_forked(zip(*map(Conversation.play, *each), strict=True)) for each in zip(parts, paths, strict=True)]
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * processes
    returned, checked = {}, Counter()
    for conversation, path in zip(chain(*parts), chain(*paths), strict=True):
        views = _views_in(path)
        assert returned.setdefault(conversation, views) == views, "two processes returned different views"
    for conversation, views in returned.items():
        assert len(views) == steps
        checked += sum(map(conversation.check, range(steps), views), Counter())
    return checked


def _forked(steps):
    process = multiprocessing.get_context("fork").Process(target=list, args=[steps], daemon=True)
    process.start()
    return process


def _views_in(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
