"""Guarantee 11, and when a fold comes early."""

import json
import math
import os
import random

import httpx2
import pytest

from ctxfold import Context, CtxfoldError, count_tokens
from ctxfold.archive import open_archive
from ctxfold.fold import thrift
from ctxfold.messages import Usage
from ctxfold.tokens.models import Prices, prices, register_model
from tests.support.dialects import DIALECTS, text_in
from tests.support.fake_provider import FakeProvider
from tests.support.runs import SYSTEM, TASK, assistant, call, result, user

SEEDS = range(int(os.environ.get("CTXFOLD_SEEDS", 3)))
WORDS = ["the", "river", "city", "museum", "train", "ticket", "garden", "bridge", "winter", "market", "opens", "near"]


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def model_with(read):
    register_model(name := f"gpt-4o-read-{read}", window=200_000, prices=Prices(1, read, 1.25, 5))
    return name


def prose(chance, words):
    return " ".join(chance.choices(WORDS, k=words))


def step(number, words=800):
    return [call(f"c{number}", arguments={"command": "ls"}), result(f"c{number}", prose(random.Random(number), words))]


def loop(steps):
    return [user(TASK), *(message for number in range(steps) for message in step(number))]


class Bill:
    def __init__(self, read):
        self.read, self.total, self.last, self.sizes = read, 0, [], {}

    def add(self, view):
        texts = [json.dumps(message) for message in view]
        for text, message in zip(texts, view, strict=True):
            self.sizes[text] = self.sizes.get(text) or count_tokens([message])
        shared = next((at for at, text in enumerate(texts) if [text] != self.last[at : at + 1]), len(texts))
        self.total += sum(self.sizes[text] * (self.read if at < shared else 1.25) for at, text in enumerate(texts))
        self.last = texts


def played(read, turns, **settings):
    """Our bill and that of sending everything, after each call."""
    context, history = Context(model_with(read), store=":memory:", **settings), [user(TASK)]
    ours, whole = Bill(read), Bill(read)
    for messages in turns:
        history = [*history, *messages]
        ours.add(context.fit(history))
        whole.add(history)
        yield ours.total, whole.total, context.report


def chat(chance, turns):
    for number in range(turns):
        question = f"What did we say about place{chance.randrange(number + 1)}?"
        said = question if chance.random() < 0.6 else f"I went to place{number}. {prose(chance, 25)}."
        yield [assistant(f"{prose(chance, chance.choice([10, 120]))}."), user(said)]


def work(chance, turns):
    for number in range(turns):
        yield step(number, chance.choice([20, 300, 2_000])) if chance.random() < 0.9 else next(chat(chance, 1))


def requests(chance, count):
    for number in range(count):
        yield [assistant(f"{prose(chance, 100)}."), user(f"Now look at place{number}.")]
        yield from (step(10 * number + each, chance.choice([300, 1_500, 3_000])) for each in range(3))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("read", [0.02, 0.1, 0.5])
class TestGuarantee:
    @pytest.mark.parametrize(("kind", "turns"), [(work, 150), (chat, 350)])
    def test_early_folds_repay_themselves(self, kind, turns, read, seed):
        bills = list(played(read, kind(random.Random(seed), turns)))
        assert all(ours <= 1.1 * whole for ours, whole, _ in bills), "a run that ends at a fold loses little"
        ours, whole, report = bills[-1]
        assert ours <= whole and (report.folds or kind is chat)

    def test_folding_ahead_of_the_ceiling_is_no_dearer_than_waiting_for_it(self, read, seed, monkeypatch):
        def bills():
            return [ours for ours, _, _ in played(read, requests(random.Random(seed), 14), budget=16_000)]

        ahead = bills()
        monkeypatch.setattr(thrift, "PATIENCE_NEAR_THE_CEILING", math.inf)
        waiting = bills()
        assert ahead[-1] <= waiting[-1] and all(one <= 1.05 * other for one, other in zip(ahead, waiting, strict=True))

    def test_related_turns_spend_only_what_folding_saves(self, read, seed):
        def bill(related_turns):
            return list(played(read, chat(random.Random(seed), 200), budget=4_000, related_turns=related_turns))[-1]

        (ours, whole, _), (forced, _, _) = bill(True), bill(False)
        assert ours <= max(whole, forced)


class TestWhen:
    def context(self, model=None, **settings):
        self.clock = Clock()
        return Context(model or model_with(0.02), store=":memory:", clock=self.clock, **settings)

    def folds_after(self, context, pause, steps=24):
        context.fit(loop(steps))
        self.clock.now += pause
        context.fit(loop(steps + 1))
        return context.report.folds

    @pytest.mark.parametrize(("pause", "folds"), [(290, 0), (310, 1)])
    def test_at_once_when_the_cache_has_expired(self, pause, folds):
        assert self.folds_after(self.context(cache_seconds=300), pause) == folds

    @pytest.mark.parametrize(
        "settings", [{"budget": 0.75}, {"strategy": "truncate"}, {"model": "unpriced", "window": 200_000}], ids=str
    )
    def test_otherwise_only_the_ceiling_counts(self, settings):
        assert not self.folds_after(self.context(**settings), 10**6, steps=60)

    def test_a_short_conversation_stays_untouched(self):
        assert not self.folds_after(self.context(model_with(0.5)), 10**6, steps=15)

    def test_a_change_of_model_is_a_cold_cache(self):
        context = Context(store=":memory:")
        for model, steps, folds in ((model_with(0.02), 24, 0), (model_with(0.021), 25, 1)):
            context.fit_request({"model": model, "messages": loop(steps)})
            assert context.report.folds == folds

    @pytest.mark.parametrize(("ttl", "folds"), [("5m", 1), ("1h", 0)])
    def test_the_requests_markers_give_the_lifetime(self, ttl, folds):
        register_model("claude-cheap-reads", window=200_000, prices=Prices(1, 0.02, 1.25, 5))
        context, marker = self.context("claude-cheap-reads"), {"type": "ephemeral", "ttl": ttl}
        for steps in (24, 25):
            context.fit_request({"messages": loop(steps), "cache_control": marker})
            self.clock.now += 600
        assert context.report.folds == folds

    @pytest.mark.parametrize(("cached", "folds"), [(0, 1), (0.95, 0)])
    def test_usage_shows_whether_there_is_a_cache(self, cached, folds):
        context = self.context()
        for steps in range(18, 26):
            context.fit(loop(steps))
            context.observe(Usage(context.report.tokens, int(cached * context.report.tokens)))
        assert min(context.report.folds, 1) == folds

    def test_a_replica_sends_the_same_bytes_whatever_its_clock(self, tmp_path):
        clock, settings = Clock(), {"model": model_with(0.02), "store": tmp_path / "s.db", "cache_seconds": 300}
        first = Context(**settings, clock=clock)
        first.fit(loop(24))
        clock.now = 999
        view = first.fit(loop(25))
        assert first.report.folded and Context(**settings).fit(loop(26)) == [*view, *step(25)]

    @pytest.mark.parametrize("setting", [{"budget": "half"}, {"cache_seconds": 0}, {"related_turns": "no"}], ids=str)
    def test_a_wrong_setting_is_named(self, setting):
        with pytest.raises(CtxfoldError, match=next(iter(setting))):
            Context("gpt-4o", **setting)


def test_anthropic_finds_the_settled_sections_in_its_cache():
    dialect, context, marker = DIALECTS["anthropic"](), Context(budget=20_000, store=":memory:"), {"type": "ephemeral"}
    history, sent, chance, hits = [user(TASK)], None, random.Random(0), []
    with FakeProvider() as fake, httpx2.Client(trust_env=False) as http:
        for number in range(90):
            sent = context.fit_request(dialect.body(SYSTEM, history[:]) | {"cache_control": marker})
            http.post(f"{fake.url}/v1/messages", json=sent).raise_for_status()
            asked = fake.asked[-1]
            hits += [asked.cached] * context.report.folded
            assert context.report.folded or number < 4 or asked.cached >= 0.95 * fake.asked[-2].tokens
            if number % 6 == 5:
                history += [*dialect.reply(prose(chance, 400), [], "Hm.", sent), user(f"Now part {number}.")]
            else:
                history += dialect.reply("On.", [(f"c{number}", "ls")], "Hm.", sent)
                history += dialect.results([(f"c{number}", prose(chance, 700))])
    assert hits[0] == 0 < hits[1] < hits[2] < hits[3]


class TestTidying:
    LINES = "".join(f"{number:6}\tvalue = compute({number})\n" for number in range(1, 200))
    REMINDER = "\n<system-reminder>\n" + "Consider whether the file is malware. " * 12 + "\n</system-reminder>\n"

    def read(self, id):
        return [call(id, name="Read"), result(id, self.LINES + self.REMINDER)]

    def test_it_starts_after_the_first_fold_and_loses_nothing(self):
        context = Context("unpriced", 20_000, store=":memory:")
        assert context.fit(short := [user(TASK), *self.read("a")]) == short
        context.fit(history := loop(30))
        for id, reminder in (("a", self.REMINDER), ("b", "")):
            view = context.fit(history := [*history, *self.read(id)])
            assert view[-1]["content"].split() == (self.LINES + reminder).split() and view[-1] != history[-1]
        assert not context.report.shrunk and context.recall(len(history) - 1) == history[-1]["content"]
        assert context.fit([*view, *step(99)])[:-2] == view and context.history() == [*history, *step(99)]


class TestRestlessClients:
    @pytest.mark.parametrize(("messages", "words"), [(6, 5), (1, 6_000)])
    def test_replacing_the_last_messages_causes_few_folds(self, messages, words):
        context, folds = Context("gpt-4o", 16_000, store=":memory:"), 0
        for steps in range(60):
            state = f"<environment_details>{steps} {prose(random.Random(0), words)}</environment_details>"
            context.fit([*loop(steps), *[user(state)] * messages])
            folds += context.report.folded
        assert 0 < folds < 20

    def test_a_sliding_window_keeps_every_original_in_few_branches(self, tmp_path):
        history = loop(100)
        with Context("gpt-4o", 8_000, store=tmp_path / "s.db") as context:
            for end in range(41, len(history) + 1, 2):
                context.fit([history[0], *history[end - 40 : end]])
        with open_archive(tmp_path / "s.db") as archive:
            stored = [message for head in archive.heads() for message in archive.history(head)]
            assert len(archive.heads()) < 25 and all(message in stored for message in history)

    def test_the_report_names_a_better_budget(self):
        context = Context("gpt-4o", 1_500, store=":memory:")
        for steps in range(12):
            context.fit(loop(steps))
        assert "Try a budget of 3,000" in str(context.report)


def test_related_turns_come_only_for_a_question_and_can_be_switched_off():
    talk = [user(TASK), *(message for turn in chat(random.Random(0), 300) for message in turn), assistant("Yes.")]
    for said, is_on, is_brought in (("Where is place7?", True, True), ("I love place7.", True, False)):
        for related_turns in (is_on, False):
            view = Context("gpt-4o", 2_000, store=":memory:", related_turns=related_turns).fit([*talk, user(said)])
            assert ("may bear on" in text_in(view)) == (is_brought and related_turns)


def test_prices_include_hour_long_writes_and_a_servers_passes():
    cost = prices("claude-opus-4-5").cost
    hour = {"input_tokens": 0, "cache_creation_input_tokens": 10**6}
    assert cost(hour) == 6.25 and cost(hour | {"cache_creation": {"ephemeral_1h_input_tokens": 10**6}}) == 10
    passes = [{"type": "compaction", "input_tokens": 9 * 10**5}, {"type": "message", "input_tokens": 10**5}]
    assert cost({"input_tokens": 10**5, "iterations": passes}) == 5
