import random

import pytest

from ctxfold import Context, count_tokens, formats
from ctxfold.replay import Recording, Totals, facts, measure
from ctxfold.replay.billing import Bill, Block
from tests.replay.samples import forgetful
from tests.support.dialects import DIALECTS
from tests.support.runs import SYSTEM, TASK, RandomAgent, assistant, call, result, user

CHAT = formats.named("chat")
BODY = {"model": "gpt-4o", "messages": forgetful()}


def window(messages):
    return messages[:2] + messages[2:][-6:]


def random_run(seed, name):
    dialect = DIALECTS[name]()
    agent, messages = RandomAgent(random.Random(seed), dialect), [*dialect.opening(SYSTEM), dialect.user(TASK)]
    for _ in range(14):
        messages += agent.step(dialect.body(SYSTEM, messages))
    return dialect.body(SYSTEM, messages)


def test_the_cache_holds_the_prefix_that_the_previous_request_had():
    a, b, c, bill = Block("a", 100), Block("b", 10), Block("c", 1), Bill()
    used = [bill.add(prompt) for prompt in ([a], [a, b], [a, c, b], [a], [b, a])]
    assert [(each.input, each.cache_read) for each in used] == [(100, 0), (110, 100), (111, 100), (100, 100), (110, 0)]
    assert bill.cost() * 1e6 == pytest.approx(0.1 * 300 + 1.25 * 231)


def test_an_action_is_the_calls_or_else_the_code_or_else_the_words():
    def used(message):
        return facts.names_in([CHAT.read(message)])

    assert used(call("1", text="see a_name", arguments={"command": "cat src/app.py."})) == ["src/app.py"]
    assert used(assistant("Not my_words:\n```sh\nrun parseRow  with   all of its flags\n```")) == ["parseRow"]
    assert used(call("1", arguments={"timeout": 120000, "todos": [{"status": "in_progress", "id": 1234567}]})) == [
        "1234567"
    ]
    assert used(assistant("订单A12345已经发货")) == ["A12345"]


@pytest.mark.parametrize("seed", range(10))
def test_first_sightings_are_those_of_a_plain_search(seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("ab导\ud800\x00", [30, 1, 1, 1, 1], k=300)) for _ in range(8)]
    wanted = {rng.choice(texts)[rng.randrange(200) :][: rng.randint(1, 120)] + rng.choice(["", "b"]) for _ in range(60)}
    expected = {fact: index for index, text in reversed(list(enumerate(texts))) for fact in wanted if fact in text}
    assert facts.first_seen(wanted, texts) == expected


def test_a_window_loses_the_old_facts_and_the_cache():
    outcome = measure(BODY, window, 1500)
    totals, whole = outcome.totals(), outcome.whole()
    assert outcome.lost == outcome.needed == [f"table_{step:03}x" for step in range(20)]
    assert totals.calls == 30 and totals.folds == 26 and totals.tokens < whole.tokens / 3
    assert totals.cached_tokens < 0.2 * totals.tokens and whole.cached_tokens > 0.9 * whole.tokens
    assert (totals.over_budget, totals.invalid, totals.anchors_kept) == (0, 0, totals.anchors)


def test_sending_everything_loses_nothing_and_is_over_budget():
    outcome = measure(BODY, list, 1500)
    assert outcome.totals() == outcome.whole()
    assert outcome.totals().over_budget == sum(count_tokens(forgetful(count)) > 1500 for count in range(30))


def test_facts_count_within_the_budget_only_where_the_view_differs():
    assert not measure(BODY, list, 10**6).needed
    assert len(measure(BODY, window, 10**6).lost) == 20


@pytest.mark.parametrize(
    ("fit", "anchors_kept", "invalid"),
    [
        (lambda messages: messages[1:], 30, 0),
        (lambda messages: [*messages[:2], *messages[3:]], 60, 29),
        (lambda messages: messages[:2], 60, 29),
        (lambda messages: [], 0, 30),
    ],
    ids=["no system prompt", "a result without its call", "no newest message", "nothing"],
)
def test_a_careless_manager_is_found_out(fit, anchors_kept, invalid):
    totals = measure(BODY, fit, 1500).totals()
    assert (totals.anchors, totals.anchors_kept, totals.invalid) == (60, anchors_kept, invalid)


def test_a_fault_of_the_transcript_is_not_the_managers():
    messages = [*forgetful(5), result("nobody asked", "ok"), call("c"), result("c", "ok"), assistant("Done.")]
    assert (
        not measure({"messages": messages}, lambda history: history[:2] + history[4:] if history[4:] else history, 1500)
        .totals()
        .invalid
    )


def test_nothing_before_anthropics_compaction_is_billed():
    compacted = {"role": "assistant", "content": [{"type": "compaction", "content": "So far, nothing."}]}
    body = {"model": "claude-opus-4-6", "messages": [user("word " * 900), compacted, user("More."), assistant("Done.")]}
    first, second = measure(body, list, 5000).steps
    assert second.usage.input == count_tokens(body | {"messages": body["messages"][:3]}) < first.usage.input


@pytest.mark.parametrize("name", DIALECTS)
@pytest.mark.parametrize("seed", range(5))
def test_running_figures_are_those_of_counting_each_request_afresh(name, seed):
    recording, views = Recording(random_run(seed, name)), []
    context = Context(budget=2500, store=":memory:")

    def fit(messages):
        views.append(context.prepare(recording.body_at(len(messages)), stretch=True))
        return views[-1].messages

    outcome = measure(recording, fit, 2500)
    assert len(outcome.steps) == 14
    for step, view in zip(outcome.steps, views, strict=True):
        assert step.usage.input == count_tokens(view.request)
        assert step.whole.input == count_tokens(recording.body_at(step.end))
        shown = "\n".join(facts.shown_by(recording.format.read(message)) for message in view.messages)
        assert step.lost == [fact for fact in step.needed if fact not in shown]
        assert not step.faults and step.anchors_kept == step.anchors


def test_the_same_run_needs_the_same_facts_in_every_format():
    messages = list(map(CHAT.read, forgetful()))
    for name in formats.FORMATS:
        outcome = measure(
            formats.convert(messages, name), Context("gpt-4o", 1500, strategy="truncate", store=":memory:")
        )
        assert outcome.lost == [f"table_{step:03}x" for step in range(20)], name


SOURCE = "     1→def load(path):\n     2→    return open(path)"
PATCH = "*** Begin Patch\n*** Update File: a\n@@\n-    return open(path)\n+    return None\n*** End Patch"


@pytest.mark.parametrize(
    "edit",
    [
        {"old_string": "    return open(path)\n\nnever shown"},
        {"edits": [{"oldText": "    return open(path)"}]},
        {"input": PATCH},
    ],
)
@pytest.mark.parametrize(("shown", "blind"), [("2\t    return open(path)", 0), ("return open(path)", 1), ("gone", 1)])
def test_an_edit_is_blind_unless_the_view_has_its_lines_exactly(edit, shown, blind):
    messages = [user(TASK), call("r"), result("r", SOURCE), call("e", arguments=edit)]
    outcome = measure(
        {"messages": messages}, lambda given: [*given[:2], result("r", shown)] if given[1:] else given, 900
    )
    assert outcome.totals().blind == blind and not outcome.lost


def test_each_blind_step_is_charged_one_more_call():
    outcome = measure(BODY, window, 1500)
    totals, blind = outcome.totals(), [step for step in outcome.steps if step.lost]
    looks = sum(0.1 * step.usage.input + 1.25 * 1500 + 5 * 120 for step in blind)
    assert totals.blind == 20 and totals.net_cost == pytest.approx(totals.cost + looks / 1e6)


def test_a_name_in_the_system_prompt_is_never_lost():
    body = formats.convert(list(map(CHAT.read, forgetful()[1:])), "anthropic") | {"system": "Mind table_000x."}
    lost = measure(body, lambda history: history[:1] + history[1:][-6:], 1500).lost
    assert "table_001x" in lost and "table_000x" not in lost


def test_a_message_that_only_loses_its_tags_is_the_original():
    messages = [user("Go on."), assistant("Yes.")] * 4
    tagged = [message | {"turn_id": number} for number, message in enumerate(messages)]
    outcome = measure({"messages": tagged}, Context("gpt-4o", store=":memory:"))
    assert [piece.position for piece in list(outcome.views())[-1]] == list(range(7))
    assert outcome.totals() == outcome.whole()


def test_totals_add_up_but_the_peak():
    assert Totals(peak=5, calls=1, cost=0.5) + Totals(peak=3, calls=2, cost=1) == Totals(peak=5, calls=3, cost=1.5)
