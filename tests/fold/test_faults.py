"""Faults that other context managers have shipped, each from its smallest trigger."""

import base64
import json
import random

import pytest

from ctxfold import BudgetError, Context, CtxfoldError, count_tokens
from tests.support.dialects import DIALECTS, PIXEL, text_in
from tests.support.fake_provider import check
from tests.support.runs import SYSTEM, TASK, assistant, call, output, result, steps, tool_loop, user


def context(budget=1_000, **settings):
    return Context("gpt-4o", budget, store=":memory:", **settings)


def fitted(history, budget=1_000, template=None, **settings):
    ctx = context(budget, **settings)
    view = ctx.fit(history)
    assert count_tokens(view) <= budget
    assert check("chat", {"messages": view}, template=template) == []
    assert ctx.history() == history
    return ctx, view


class TestPairs:
    def test_a_result_whose_call_is_gone_is_left_out_and_reported(self):
        history = [*tool_loop(20), call("a"), result("a", "fine"), result("b", "stray")]
        ctx, view = fitted(history)
        assert view[-1] == result("a", "fine")
        assert ctx.report.repairs == ("#44: the result b had no call, and is left out",)
        assert "#44" in text_in(view) and ctx.recall(44) == "stray"

    def test_a_call_without_a_result_gets_a_note(self):
        ctx, view = fitted([*tool_loop(20), call("a", "b"), result("b", "fine")])
        assert "No result was recorded" in view[-2]["content"]
        assert "the call a had no result" in str(ctx.report)

    def test_a_result_that_comes_late_replaces_the_note(self):
        history = [*tool_loop(20), call("a", "b"), result("a", "one")]
        ctx, _ = fitted(history)
        view = ctx.fit([*history, result("b", "two")])
        assert view[-3:] == [call("a", "b"), result("a", "one"), result("b", "two")]

    def test_a_turn_between_a_call_and_its_result_moves_behind_it(self):
        ctx, view = fitted([*tool_loop(20), call("a"), user("Wait, use the staging copy."), result("a", "fine")])
        assert view[-2:] == [result("a", "fine"), user("Wait, use the staging copy.")]
        assert ctx.report.repairs

    @pytest.mark.parametrize("name", DIALECTS)
    @pytest.mark.parametrize("seed", range(6))
    def test_any_damage_is_repaired_in_every_format(self, name, seed):
        dialect, chance = DIALECTS[name](), random.Random(seed)
        history = [*dialect.opening(SYSTEM), dialect.user(TASK)]
        for step in range(30):
            ids = [f"c{step}_{number}" for number in range(chance.randint(1, 3))]
            history += dialect.reply("Next.", [(id, "ls") for id in ids], "Hm.", dialect.body(SYSTEM, history))
            answered = [id for id in [*ids, f"stray{step}"] if chance.random() < 0.7] or ids
            history += dialect.results([(id, output(id, 3)) for id in answered])
        body = Context(budget=2_500, store=":memory:", strategy="truncate").fit_request(dialect.body(SYSTEM, history))
        assert dialect.problems(body) == []

    def test_a_stray_last_result_does_not_leave_the_models_turn_last(self):
        _, view = fitted([*tool_loop(20), assistant("Done."), result("b", "stray")])
        assert view[-1]["role"] == "user"

    def test_parallel_results_are_never_parted(self):
        history = [user(TASK), call("a", "b"), result("a", output("a", 90)), result("b", "ok"), assistant("Done.")]
        for budget in range(300, 1_500, 100):
            fitted([*history, user("And now?")], budget)

    def test_a_history_under_budget_keeps_its_last_result(self):
        history = tool_loop(1)
        assert context(100_000).fit(history) == history

    def test_a_broken_history_that_fits_is_left_alone(self):
        history = [user(TASK), result("b", "stray")]
        assert context().fit(history) == history


class TestRoleOrder:
    @pytest.mark.parametrize("template", ["qwen", "mistral", "zhipu"])
    @pytest.mark.parametrize("strategy", [None, "window", "mask"])
    def test_a_pure_tool_loop_keeps_its_only_user_message(self, template, strategy):
        history = tool_loop(40)
        _, view = fitted(history, template=template, strategy=strategy)
        assert view[:2] == history[:2] and view[-2:] == history[-2:]

    def test_a_greeting_ahead_of_the_task_stays_in_its_place(self):
        history = [assistant("How can I help?"), user(TASK), *steps(30)]
        assert fitted(history)[1][:2] == history[:2]

    def test_a_history_without_any_user_message_folds(self):
        history = [{"role": "system", "content": SYSTEM}, *steps(30)]
        assert fitted(history)[1][-2:] == history[-2:]

    def test_a_later_system_message_outlasts_its_round_in_its_own_role(self):
        rule = {"role": "system", "content": "From now on, answer in French."}
        _, view = fitted([*tool_loop(3), rule, *steps(30, "later")])
        assert rule in view

    def test_a_system_message_on_every_turn_cannot_fill_the_budget(self):
        history = tool_loop(0)
        for turn in range(300):
            history += [
                assistant("Yes."),
                user(f"Is it {turn}?"),
                {"role": "system", "content": f"It is minute {turn}."},
            ]
        assert "It is minute 299." in text_in(fitted(history)[1])


class TestOversized:
    def test_one_result_larger_than_the_budget_is_shrunk_beside_the_log(self):
        big = output("big", 3_000) + "\nFATAL: column owner_id is missing\n" + output("rest", 3_000)
        ctx, view = fitted([*tool_loop(20), call("big"), result("big", big)], 2_000)
        assert view[-1]["content"].startswith("[#43 is shrunk") and "FATAL: column owner_id" in view[-1]["content"]
        assert ctx.report.shrunk == (43,) and ctx.report.breakdown["log"] > 200
        assert ctx.recall(43) == big

    def test_one_huge_result_costs_no_other_original(self):
        history = [*tool_loop(40, lines=1), call("big"), result("big", output("big", 5_000))]
        assert fitted(history, 4_000)[0].history() == history

    @pytest.mark.parametrize("calls", [8, 400])
    def test_a_parallel_batch_larger_than_the_budget(self, calls):
        ids = [f"c{number}" for number in range(calls)]
        _, view = fitted([*tool_loop(2), call(*ids), *(result(id, output(id, 40)) for id in ids)])
        assert view[-1]["tool_call_id"] == ids[-1]

    def test_huge_arguments_stay_json_and_name_their_original(self):
        write = call("w", arguments={"path": "a.py", "text": output("code", 2_000)})
        _, view = fitted([*tool_loop(2), write, result("w", "written")])
        arguments = view[-2]["tool_calls"][0]["function"]["arguments"]
        assert json.loads(arguments)["path"] == "a.py" and "#6" not in arguments
        assert view[-1]["content"].startswith("[The long arguments in #6 are folded")

    def test_a_user_message_is_shrunk_last_and_visibly(self):
        question = output("question", 45)
        _, view = fitted([*tool_loop(9), assistant("Well?"), user(question), call("a"), result("a", output("a", 900))])
        assert question in text_in(view)
        ctx, view = fitted([*tool_loop(0), assistant("Well?"), user(output("question", 900))])
        assert view[-1]["content"].startswith("[#3 is shrunk") and TASK in text_in(view)
        assert ctx.recall(3) == output("question", 900)

    def test_a_task_larger_than_the_budget_leaves_room_for_work(self):
        history = [user(output("task", 900)), *steps(10, lines=2)]
        _, view = fitted(history)
        assert view[0]["content"].startswith("[#0 is shrunk") and view[-2:] == history[-2:]

    @pytest.mark.parametrize("text", ["<|endoftext|>", "\ud800 \udfff", "a\x00b", " " * 1_000_000], ids=len)
    def test_awkward_text_is_ordinary(self, text, tmp_path):
        history = [*tool_loop(1), call("odd"), result("odd", text), *steps(20, "more"), call("z"), result("z", text)]
        settings = {"model": "gpt-4o", "budget": 1_000, "store": tmp_path / "store.db", "conversation": "c"}
        assert count_tokens(Context(**settings).fit(history)) <= 1_000
        assert Context(**settings).recall(5) == text


class TestNoProgress:
    def test_what_cannot_be_cut_gives_an_error_with_a_breakdown(self):
        ctx = context(300)
        with pytest.raises(BudgetError, match=r"system \d+") as caught:
            ctx.fit([{"role": "system", "content": output("rules", 40)}, user(TASK), *steps(3)])
        assert caught.value.needed > caught.value.budget == 300
        assert ctx.archive.heads() == []

    def test_the_error_is_raised_only_for_budgets_that_are_really_too_small(self):
        history = tool_loop(10)
        with pytest.raises(BudgetError) as caught:
            context(20).fit(history)
        assert caught.value.needed < 150
        for budget in range(caught.value.needed, 400, 7):
            fitted(history, budget)

    def test_the_default_budget_leaves_room_for_the_output(self):
        ctx = Context(window=4_000, store=":memory:")
        ctx.fit_request({"model": "gpt-4o", "max_tokens": 3_000, "messages": tool_loop(20)})
        assert ctx.report.budget == 1_000

    def test_an_output_reservation_that_fills_the_window_is_named(self):
        with pytest.raises(CtxfoldError, match="reserves 131,072 tokens for output"):
            Context(window=131_072, store=":memory:").fit_request({"max_tokens": 131_072, "messages": [user("Hi")]})

    def test_refitting_always_tightens_and_then_stops(self):
        ctx, view = fitted(tool_loop(40), 4_000)
        error, sizes = RuntimeError("This model's maximum context length is exceeded"), [count_tokens(view)]
        with pytest.raises(RuntimeError):
            for _ in range(100):
                sizes.append(count_tokens(ctx.refit(error)))
        assert len(sizes) > 3 and sizes == sorted(set(sizes), reverse=True)

    def test_a_huge_window_still_takes_an_absolute_budget(self):
        ctx = Context("gpt-4.1", 1_000, store=":memory:")
        assert count_tokens(ctx.fit(tool_loop(30)), "gpt-4.1") <= 1_000


class TestWhatIsCounted:
    def test_tools_and_a_separate_system_prompt_share_the_budget(self):
        tools = [{"type": "function", "function": {"name": f"t{n}", "description": output("t", 2)}} for n in range(12)]
        ctx, history = context(), [user(TASK), *steps(3)]
        assert ctx.fit(history) == history
        view = ctx.fit(history, tools=tools, system=output("rules", 8))
        assert count_tokens({"messages": view, "tools": tools, "system": output("rules", 8)}) <= 1_000
        assert ctx.report.folded and ctx.fit(history) == history

    def test_cached_tokens_count_towards_the_budget(self):
        ctx, history = context(2_000), tool_loop(6)
        size = count_tokens(ctx.fit(history))
        ctx.observe({"input_tokens": 3, "cache_read_input_tokens": size + 700, "cache_creation_input_tokens": 9})
        ctx.fit([*history, *steps(2, "more")])
        assert ctx.report.folded and count_tokens([*history, *steps(2, "more")]) < 2_000

    def test_a_chinese_history_folds_rarely(self):
        ctx, history = context(2_000), [user("请找出夜间导出失败的原因。")]
        for step in range(60):
            history += [call(f"c{step}"), result(f"c{step}", f"第{step}批数据检查完毕，没有发现任何缺失的字段。" * 5)]
            assert count_tokens(ctx.fit(history)) <= 2_000
        assert 2 <= ctx.report.folds <= 15


class TestMedia:
    def screenshots(self, count, data=PIXEL):
        history = [user(TASK)]
        for step in range(count):
            image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
            history += [
                {"role": "assistant", "content": [{"type": "tool_use", "id": f"s{step}", "name": "look", "input": {}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"s{step}", "content": [image]}]},
            ]
        return {"model": "claude-sonnet-4-5", "max_tokens": 10, "messages": history}

    def test_too_many_images_are_folded_and_come_back_intact(self):
        ctx, body = Context(budget=150_000, store=":memory:"), self.screenshots(130)
        view = ctx.fit_request(body)
        assert 0 < json.dumps(view).count(PIXEL) <= 100 and check("anthropic", view) == []
        assert view["messages"][-1] == body["messages"][-1] and ctx.original(2) == body["messages"][2]

    def test_bytes_are_a_limit_too(self):
        data = base64.b64encode(base64.b64decode(PIXEL) + bytes(3_000_000)).decode()
        view = Context(budget=150_000, store=":memory:").fit_request(self.screenshots(9, data))
        assert len(data) < len(json.dumps(view)) < 32_000_000


class TestServerSideState:
    def test_a_history_that_the_provider_holds_passes_through(self):
        body = {"model": "gpt-5", "previous_response_id": "resp_1", "input": [user(output("new", 200))]}
        assert Context(budget=500, store=":memory:").fit_request(body) == body

    def test_a_call_that_is_still_running_on_the_server_outlasts_a_forced_cut(self):
        running = {"type": "server_tool_use", "id": "s", "name": "code_execution", "input": {}}
        calls = [{"type": "tool_use", "id": f"c{number}", "name": "ls", "input": {}} for number in range(200)]
        results = [{"type": "tool_result", "tool_use_id": each["id"], "content": "ok"} for each in calls]
        history = [user(TASK), assistant([running, *calls]), user(results)]
        view = Context("claude-sonnet-4-5", 1_500, store=":memory:").fit(history)
        assert running in view[1]["content"] and len(view[1]["content"]) < 100

    def compacted(self, steps_after):
        dialect = DIALECTS["anthropic"]()
        summary = {
            "role": "assistant",
            "content": [{"type": "compaction", "content": "So far."}, {"type": "text", "text": "On."}],
        }
        history = [user(TASK), assistant(output("old", 300)), user("Never touch the schema."), summary, user("Go on.")]
        for step in range(steps_after):
            history += dialect.reply("Next.", [(f"c{step}", "ls")], "Hm.", dialect.body(SYSTEM, history))
            history += dialect.results([(f"c{step}", output("new"))])
        return dialect.body(SYSTEM, history)

    def test_what_the_provider_has_compacted_is_not_counted(self):
        body = self.compacted(1)
        assert Context(budget=2_000, store=":memory:").fit_request(body) == body

    def test_a_fold_keeps_the_providers_summary_and_repeats_the_task_after_it(self):
        body = self.compacted(20)
        view = Context(budget=2_500, store=":memory:").fit_request(body)
        after = view["messages"][view["messages"].index(body["messages"][3]) :]
        assert check("anthropic", view) == [] and TASK in text_in(after) and "Never touch" in text_in(after)

    def test_compaction_can_be_left_to_the_provider(self):
        ctx, body = Context(budget=60_000, store=":memory:", compaction="provider"), self.compacted(0)
        view = ctx.fit_request(body)
        assert view["context_management"]["edits"][0]["trigger"]["value"] == 60_000
        assert view["messages"][:4] == body["messages"][:4]
        assert TASK in text_in(view["messages"][4]) and "Never touch the schema." in text_in(view["messages"][4])
        assert ctx.archive.history(ctx.archive.heads()[0]) == body["messages"]


class TestReasoning:
    def thinking_run(self, count):
        dialect, history = DIALECTS["anthropic"](), [user(TASK)]
        dialect.model = "claude-opus-5-5"
        for step in range(count):
            history += dialect.reply("Next.", [(f"c{step}", "ls")], "Hm.", dialect.body(SYSTEM, history))
            history += dialect.results([(f"c{step}", output("row"))])
        return dialect.body(SYSTEM, history)

    def test_thinking_that_a_fold_strips_stays_stripped(self):
        ctx, body = Context(budget=2_500, store=":memory:"), self.thinking_run(20)
        view = ctx.fit_request(body)
        assert "signature" not in json.dumps(view)
        assert ctx.fit_request(body) == view and ctx.history() == body["messages"]

    def test_refused_thinking_is_dropped_on_a_refit(self):
        ctx, body = Context(budget=50_000, store=":memory:"), self.thinking_run(2) | {"system": "Changed."}
        [problem, *_] = check("anthropic", ctx.fit_request(body))
        assert check("anthropic", ctx.refit(RuntimeError(problem))) == []


def test_moving_cache_markers_are_no_edits():
    ctx, history, last, marker = Context(budget=2_500, store=":memory:"), [user(TASK)], [], {"type": "ephemeral"}
    for step in range(30):
        history.append(
            {"role": "assistant", "content": [{"type": "tool_use", "id": f"c{step}", "name": "ls", "input": {}}]}
        )
        block = {"type": "tool_result", "tool_use_id": f"c{step}", "content": output("row")}
        marked = [*history, {"role": "user", "content": [block | {"cache_control": marker}]}]
        history.append({"role": "user", "content": [block]})
        body = ctx.fit_request({"model": "claude-sonnet-4-5", "max_tokens": 10, "messages": marked})
        assert check("anthropic", body) == [] and body["messages"][-1] == marked[-1]
        assert json.dumps(body).count("cache_control") in ((2, 3, 4) if ctx.report.folds else (1,))
        view = [text_in(message).replace("\nephemeral", "") for message in body["messages"]]
        assert ctx.report.folded or view[: len(last)] == last
        last = view
    assert 0 < ctx.report.folds < 12
