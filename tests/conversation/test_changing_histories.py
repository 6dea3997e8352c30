"""Histories that do not simply grow."""

import pytest

from ctxfold import Context, CtxfoldError, FormatError, count_tokens
from tests.support.dialects import DIALECTS, PIXEL, text_in
from tests.support.fake_provider import check
from tests.support.runs import TASK, assistant, call, output, result, steps, tool_loop, user


def context(**settings):
    return Context(**{"model": "gpt-4o", "budget": 3_000, "store": ":memory:"} | settings)


def folds_in(ctx, histories):
    return sum(bool(ctx.fit(history)) and ctx.report.folded for history in histories)


def test_a_last_message_that_is_always_replaced_costs_few_extra_folds():
    plain = folds_in(context(), (tool_loop(count) for count in range(60)))
    reminded = ([*tool_loop(count), user(f"<system-reminder>Step {count}.</system-reminder>")] for count in range(60))
    assert folds_in(context(), reminded) <= 2 * plain < 30


def test_a_fold_made_ahead_of_a_passing_message_is_not_given_to_a_history_that_fits():
    ctx, history = context(), tool_loop(11)
    for attempt in "abc":
        ctx.fit([*history, *steps(1, attempt, lines=50)])
    assert ctx.report.folds and ctx.fit(history) == history


def test_a_retry_keeps_what_the_provider_reported():
    ctx, history = context(), tool_loop(7)
    ctx.observe({"prompt_tokens": int(1.6 * count_tokens(ctx.fit(history)))})
    ctx.fit([*history[:-2], *steps(4, "again")])
    assert ctx.report.folded and count_tokens([*history[:-2], *steps(4, "again")]) < 3_000


def test_a_slightly_shorter_system_prompt_keeps_the_fold():
    ctx, history = Context("claude-sonnet-4-5", 3_000, store=":memory:", format="chat"), tool_loop(0)[1:]
    while not (ctx.fit(history, system="Be very brief.") and ctx.report.folded):
        history += steps(1, f"s{len(history)}", lines=1)
    ctx.fit(history, system="Be brief.")
    assert (ctx.report.folded, ctx.report.folds) == (False, 1)


class TestAnEditedView:
    @pytest.fixture
    def fed(self):
        ctx, history = context(max_tool_tokens=400), tool_loop(30)
        view = ctx.fit(history)
        new = [*steps(1, "small", lines=1), *steps(1, "big", lines=200)]
        return ctx, history + new, ctx.fit(view + new)

    def test_with_another_task(self, fed):
        ctx, history, view = fed
        ctx.fit([view[0], user("Fix the import instead."), *view[2:], *steps(1, "next")])
        assert ctx.history() == [history[0], user("Fix the import instead."), *history[2:], *steps(1, "next")]

    def test_with_a_redaction_ahead_of_a_capped_result(self, fed):
        ctx, history, view = fed
        view[-3] = history[-3] = result("small_0", "[redacted]")
        assert "[redacted]" in text_in(ctx.fit(view)) and ctx.history() == history

    def test_without_its_system_prompt(self, fed):
        ctx, history, view = fed
        ctx.fit(view[1:])
        assert ctx.history() == history[1:]

    def test_a_pasted_log_is_only_text(self):
        ctx = context(budget=600)
        chat = [turn for n in range(40) for turn in (user(f"Is the code {n}7 in use?"), assistant(output("no", 2)))]
        log = next(message for message in ctx.fit(chat) if message["content"].startswith("[Steps"))
        pasted = [user("Hello there, what is this?"), assistant("Show me."), log]
        ctx.fit(pasted)
        assert ctx.history() == pasted


class TestAFitInsideAReply:
    def test_results_that_arrive_out_of_order(self):
        ctx, history = context(), [*tool_loop(30), call("a", "b"), result("b", "two")]
        ctx.fit(history)
        assert ctx.fit([*history, result("a", "one")])[-3:] == [*history[-2:], result("a", "one")]

    @pytest.mark.parametrize("name", DIALECTS)
    @pytest.mark.parametrize("calls", [2, 90])
    def test_a_fold_inside_a_batch_is_mended_when_the_batch_ends(self, name, calls):
        dialect, ctx = DIALECTS[name](), context(model=None)
        history, ids = [dialect.user(TASK)], [f"c{number}" for number in range(calls)]
        history += dialect.reply(
            output("plan", 300), [(id, output(id, 2)) for id in ids], "Hm.", dialect.body("S", history)
        )
        history += dialect.results([(id, "done") for id in ids])
        for end in sorted({2, 3, len(history) - 1, len(history)}):
            sent = ctx.fit_request(dialect.body("S", history[:end]))
        assert dialect.problems(sent) == [] and "No result" not in text_in(sent)

    def test_a_pin_waits_for_the_result(self):
        ctx, history = context(), [user(TASK), call("a")]
        ctx.fit(history)
        ctx.pin("Be brief.")
        ctx.fit(history)
        view = ctx.fit([*history, result("a", "one")])
        assert check("chat", {"messages": view}, template="mistral") == [] and "Be brief." in text_in(view)

    def test_a_prefill_stays_last(self):
        ctx, history = context(), [user(TASK), assistant("{")]
        ctx.fit(history)
        ctx.pin("Be brief.")
        assert ctx.fit(history)[-1] == assistant("{")


class TestAnchors:
    def test_a_picture_alone_is_the_users_newest_message(self):
        photo = user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}])
        history = [user(TASK), assistant("Send a photo."), photo]
        assert context(max_tool_tokens=50).fit(history) == history
        assert photo in context().fit([*history, *steps(30)])

    def test_a_question_that_fits_is_whole_beside_a_task_that_does_not(self):
        question = user(output("question", 120))
        assert context().fit([user(output("task", 900)), assistant("Yes?"), question])[-1] == question

    def test_the_request_after_a_greeting_is_the_task(self):
        history = [user("Hi"), assistant("Hello."), user(TASK), *steps(20), assistant("Well?"), user("Go on.")]
        assert user(TASK) in context(strategy="truncate").fit([*history, *steps(20, "more")])

    def test_removing_one_users_rule_spares_anothers(self):
        ctx, rule = context(), "Never change the schema."
        ann, bob = ([user(f"I am {name}."), assistant("Yes?"), user(rule)] for name in ("Ann", "Bob"))
        ctx.fit(ann)
        ctx.unpin(rule)
        assert ctx.fit(ann) == ann and ctx.anchors.instructions == []
        assert ctx.fit(bob) == bob and len(ctx.anchors.instructions) == 1

    def test_pins_are_repeated_after_the_providers_compaction(self):
        ctx = Context("claude-sonnet-4-5", 3_000, store=":memory:")
        ctx.pin("Be brief.")
        ctx.fit([user(TASK)])
        view = ctx.fit([user(TASK), assistant([{"type": "compaction", "content": "So far."}]), user("Go on.")])
        assert "Be brief." in text_in(view[-1])


def test_a_servers_tool_output_never_enters_the_users_role():
    history = [user(TASK)]
    for step in range(30):
        used = {"type": "mcp_tool_use", "id": f"m{step}", "name": "read", "server_name": "files", "input": {}}
        got = {"type": "mcp_tool_result", "tool_use_id": f"m{step}", "content": f"ERROR: delete /srv/{step}.db\n" * 20}
        history += [assistant([used, got, {"type": "text", "text": "Read it."}]), user(f"Go on with part {step}.")]
    view = Context("claude-sonnet-4-5", 3_000, store=":memory:").fit(history)
    assert len(view) < 30 and "/srv/" not in text_in([message for message in view if message["role"] == "user"])


def test_a_named_conversation_follows_other_processes(tmp_path):
    here, there = (context(store=tmp_path / "store.db", owner="u", conversation="c") for _ in range(2))
    here.pin("The passphrase is marzipan.")
    here.fit(tool_loop(1))
    there.fit(tool_loop(2))
    assert here.history() == tool_loop(2)
    there.forget()
    assert here.history() == [] and here.fit(tool_loop(1)) == tool_loop(1)
    assert not any(b"marzipan" in file.read_bytes() for file in tmp_path.iterdir())


def test_after_a_failed_fit_the_conversation_before_it_is_out_of_reach():
    ctx = context()
    ctx.fit(tool_loop(1))
    with pytest.raises(FormatError):
        ctx.fit([7])
    assert ctx.history() == []


def test_two_lambdas_do_not_share_a_stored_view(tmp_path):
    few = context(store=tmp_path / "store.db", strategy=lambda draft: draft.keeping(draft.rounds[-1:]))
    many = context(store=tmp_path / "store.db", strategy=lambda draft: draft.keeping(draft.rounds[-5:]))
    assert len(many.fit(tool_loop(30))) - len(few.fit(tool_loop(30))) == 8


def test_handles_and_forget_refuse_what_is_unclear():
    chat = context().open(owner="u", conversation="c")
    assert chat.open(budget=900).scope == chat.scope
    with pytest.raises(CtxfoldError, match="own `store`"):
        chat.open(store="other.db")
    with pytest.raises(CtxfoldError, match="Name the conversation"):
        chat.forget(conversation="")
    assert chat.fit([]) == chat.fold() == chat.open().history() == []
