import asyncio
import gc
import json
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionMessage

from ctxfold import Context, CtxfoldError, FormatError, StoreError, count_tokens
from ctxfold.text import names
from tests.support.dialects import text_in
from tests.support.runs import TASK, assistant, call, output, result, steps, tool_loop, user


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def context(store=":memory:", **settings):
    return Context(**{"model": "gpt-4o", "budget": 1_500, "store": store} | settings)


class TestInput:
    def test_kept_messages_are_the_callers_own_objects(self):
        history = tool_loop(30)
        history[-2] = ChatCompletionMessage.model_validate(history[-2])
        ctx = context()
        view = ctx.fit(history)
        assert view[-2] is history[-2] and view[0] is history[0]
        assert ctx.history() == tool_loop(30)

    def test_an_edit_inside_an_sdk_object_is_noticed(self):
        ctx, history = context(), tool_loop(2)
        history[2] = ChatCompletionMessage.model_validate(history[2])
        ctx.fit(history)
        history[2].tool_calls[0].function.arguments = "{}"
        ctx.fit(history)
        assert ctx.recall(2) == "bash({})"

    def test_changing_a_view_does_not_change_the_next(self):
        ctx, history = context(), tool_loop(30)
        view = ctx.fit(history)
        expected = json.dumps(view)
        view[3]["content"] = "scribbled on"
        ctx.history()[3]["content"] = "this too"
        assert json.dumps(ctx.fit(history)) == expected and ctx.history() == history

    def test_tags_never_reach_the_provider(self):
        tagged = user("Hi") | {"priority": "high", "turn_id": 3, "subtask_id": "a"}
        ctx = context()
        assert ctx.fit([tagged]) == [user("Hi")] and ctx.history() == [tagged]

    def test_an_empty_history_is_left_empty(self):
        assert context().fit([]) == []

    @pytest.mark.parametrize(
        ("message", "cause"),
        [
            (7, "must be an object"),
            ({"content": "Hi"}, "role"),
            ({"role": "wizard", "content": "Hi"}, "wizard"),
            ({"role": "user", "content": object()}, "neither JSON"),
            ({"role": "tool", "content": "Hi"}, "tool_call_id"),
            (call("a", text="Hi") | {"role": "user"}, "tool_calls"),
            (user("Hi") | {"priority": "urgent"}, "urgent"),
        ],
    )
    def test_a_bad_message_is_named_and_the_store_is_untouched(self, store, message, cause):
        with pytest.raises(FormatError, match=f"Message 62.*{cause}"):
            context(store, conversation="c").fit([*tool_loop(30), message])
        assert not store.exists()

    def test_a_history_past_the_limit_is_refused(self):
        with pytest.raises(FormatError, match="limit is 200,000"):
            context().fit([user("Hi")] * 200_001)

    def test_a_gemini_part_that_is_two_things_is_refused(self):
        part = {"text": "Hi", "functionResponse": {"name": "ls", "response": {}}}
        with pytest.raises(FormatError, match="not two"):
            context().fit([{"role": "user", "parts": [part]}])

    def test_a_call_beside_a_result_is_refused(self):
        blocks = [
            {"type": "tool_result", "tool_use_id": "a"},
            {"type": "tool_use", "id": "b", "name": "ls", "input": {}},
        ]
        with pytest.raises(FormatError, match="apart from any result"):
            context().fit([user(TASK), user(blocks)])

    def test_a_request_is_not_a_list(self):
        with pytest.raises(FormatError, match="fit_request"):
            context().fit({"messages": []})


class TestSettings:
    @pytest.mark.parametrize(
        ("settings", "budget"),
        [
            ({"model": "gpt-4o"}, 96_000),
            ({"model": "gpt-4o", "budget": 0.5}, 64_000),
            ({"model": "gpt-5"}, 272_000),
            ({"model": "home-made", "window": 8_000}, 6_000),
            ({"model": "home-made", "window": 8_000, "budget": 20_000}, 8_000),
        ],
    )
    def test_the_budget(self, settings, budget):
        ctx = Context(store=":memory:", **settings)
        ctx.fit([user("Hi")])
        assert ctx.report.budget == budget

    @pytest.mark.parametrize(
        "settings",
        [{"model": "home-made", "budget": None}, {"budget": 0}, {"budget": True}, {"budget": 1.5}, {"budget": "9"},
         {"keep_rounds": 5, "trigger_rounds": 5}, {"max_tool_tokens": {"bash": 0}}, {"format": "xml"}, {"owner": 7}],
    )  # fmt: skip
    def test_a_wrong_setting_is_named_at_once(self, settings):
        with pytest.raises(CtxfoldError, match=list(settings)[-1]):
            context(**settings)

    def test_a_file_of_settings(self, tmp_path):
        file = tmp_path / "ctxfold.toml"
        file.write_text('\ufeffmodel = "gpt-4o"\r\nbudget = 900\r\nstore = "kept.db"\r\n', newline="")
        assert count_tokens(Context.from_file(file).fit(tool_loop(20))) <= 900
        assert (tmp_path / "kept.db").exists()
        file.write_text("budgit = 900")
        with pytest.raises(CtxfoldError, match="no setting `budgit`"):
            Context.from_file(file)

    def test_results_are_capped_by_tool_as_they_arrive(self):
        ctx = context(budget=50_000, max_tool_tokens={"bash": 100})
        history = [
            user(TASK),
            call("a"),
            result("a", output("a", 90)),
            call("b", name="read"),
            result("b", output("b", 90)),
        ]
        view = ctx.fit(history)
        assert count_tokens(view[2]["content"]) <= 100 and view[3:] == history[3:]
        assert ctx.report.shrunk == (2,) and ctx.recall(2) == output("a", 90)

    def test_a_round_trigger_folds_in_batches(self):
        ctx, history = context(budget=50_000, trigger_rounds=8, keep_rounds=3), tool_loop(30)
        folded = [step for step in range(31) if ctx.fit(history[: 2 + 2 * step]) and ctx.report.folded]
        assert folded == [9, 15, 21, 27]

    def test_a_manual_fold_holds_from_then_on(self):
        ctx, history = context(budget=50_000), tool_loop(30)
        ctx.fit(history)
        view = ctx.fold()
        assert count_tokens(view) < 0.8 * count_tokens(history)
        assert ctx.fit([*history, *steps(1, "new")]) == [*view, *steps(1, "new")]

    def test_stretch_gives_the_smallest_whole_view_in_place_of_an_error(self):
        history = [{"role": "system", "content": output("rules", 200)}, user(TASK), *steps(9)]
        fit = context().prepare({"messages": history}, stretch=True)
        assert fit.report.over_budget and fit.messages[-2:] == history[-2:] and len(fit.messages) == 6


class TestStore:
    def test_the_file_appears_at_the_first_fold(self):
        ctx, folder = Context("gpt-4o", 1_500), Path(os.environ["CTXFOLD_HOME"])
        ctx.fit(tool_loop(1))
        ctx.observe({"prompt_tokens": 250})
        assert not list(folder.glob("*.db"))
        ctx.fit(tool_loop(30))
        assert list(folder.glob("*.db"))

    def test_a_store_that_fails_raises_before_anything_is_left_out(self, store):
        ctx = context(store)
        store.mkdir()
        with pytest.raises(StoreError):
            ctx.fit(tool_loop(30))
        store.rmdir()
        assert len(ctx.fit(tool_loop(30))) < 30 and ctx.archive.history(ctx.archive.heads()[0]) == tool_loop(30)

    def test_a_named_conversation_resumes_with_its_pins(self, store):
        first = context(store, owner="u", conversation="c")
        first.pin("Never change the schema.")
        view = first.fit(tool_loop(30))
        later = context(store).open(owner="u", conversation="c")
        assert later.history() == tool_loop(30) and later.search("step_3")[0].ref in (8, 9)
        assert later.fit(later.history()) == view

    def test_another_process_sends_the_same_bytes(self, store):
        script = (
            "import json, sys, ctxfold; from tests.support.runs import tool_loop\n"
            "ctx = ctxfold.Context('gpt-4o', 1500, store=sys.argv[1])\n"
            "print(json.dumps([ctx.fit(tool_loop(n)) for n in range(int(sys.argv[2]), 31)][-1]))"
        )
        ctx = context(store)
        view = [ctx.fit(tool_loop(count)) for count in range(31)][-1]
        for arguments in ([store, "30"], [":memory:", "0"]):
            child = subprocess.run(
                [sys.executable, "-c", script, *arguments],
                capture_output=True,
                check=True,
                cwd=Path(__file__).parents[2],
            )
            assert child.stdout.decode().strip() == json.dumps(view)

    def test_two_processes_taking_turns_act_as_one(self, store):
        alone, pair = context(), [context(store), context(store)]
        for count in range(40):
            view = alone.fit(tool_loop(count))
            assert pair[count % 2].fit(tool_loop(count)) == view
            if count > 8:
                for ctx in (alone, pair[count % 2]):
                    ctx.observe({"prompt_tokens": int(1.2 * count_tokens(view))})

    def test_racing_folds_agree_on_one_view(self, store):
        def fit(number):
            def summarizer(prompt):
                return f"Goal: {'repair the export ' * (number + 1)}\nPending: find the cause"

            return context(store, summarizer=summarizer).fit(tool_loop(30))

        with ThreadPoolExecutor(4) as pool:
            views = list(pool.map(fit, range(4)))
        assert all(view == views[0] for view in views) and "repair the export" in text_in(views[0])

    def test_other_settings_or_pins_do_not_inherit_a_view(self, store):
        pinned = context(store)
        pinned.pin("Use the blue cluster.")
        pinned.fit(tool_loop(30))
        assert "blue" not in text_in(context(store).fit(tool_loop(30)))
        assert context(store, budget=50_000).fit(tool_loop(30)) == tool_loop(30)

    def test_a_system_prompt_that_changes_costs_no_fold(self):
        ctx, history = context(), tool_loop(30)
        view = ctx.fit(history)
        timed = {"role": "system", "content": "It is 09:41."}
        assert ctx.fit([timed, *history[1:]]) == [timed, *view[1:]] and ctx.recall(0) == "It is 09:41."

    def test_a_view_from_another_store_is_plain_text(self):
        view = context().fit(tool_loop(30))
        stranger = context()
        assert stranger.fit(view) == view and stranger.history() == view

    def test_a_retry_on_a_view_that_was_fed_back(self):
        ctx, history = context(), tool_loop(30, lines=2)
        view = ctx.fit(history)
        ctx.fit([*view[:-1], result("step_29", "Tried again.")])
        assert ctx.history() == [*history[:-1], result("step_29", "Tried again.")]

    def test_forget_leaves_no_trace_on_disk_or_in_memory(self, store):
        ctx = context(store)
        ann, bob = ctx.open(owner="ann", conversation="c"), ctx.open(owner="bob")
        ann.pin("The passphrase is marzipan.")
        ann.fit(tool_loop(30, "marzipan"))
        bob.fit(tool_loop(30))
        ctx.forget(owner="ann")
        assert not any(b"marzipan" in file.read_bytes() for file in store.parent.iterdir())
        assert ann.history() == [] and ann.fit([user("Hi")]) == [user("Hi")]
        assert bob.history() == tool_loop(30)

    def test_work_that_was_left_for_later_brings_nothing_back_after_forget(self, store):
        ctx = context(store)
        fit = ctx.open(owner="ann-marzipan").prepare({"messages": tool_loop(30, "marzipan")})
        late = fit.observe_in_memory({"prompt_tokens": fit.report.tokens + 99, "completion_tokens": 5})
        ctx.forget(owner="ann-marzipan")
        late()
        assert not any(b"marzipan" in file.read_bytes() for file in store.parent.iterdir())
        assert not names._name.cache_info().currsize

    def test_a_conversation_in_use_is_renewed_between_folds(self, monkeypatch):
        ctx = context()
        ctx.fit(tool_loop(30))
        monkeypatch.setattr("ctxfold.conversation.records.RENEWAL_SECONDS", 0)
        ctx.fit([*tool_loop(30), *steps(1, "new", lines=1)])
        assert not ctx.report.folded and [head.length for head in ctx.archive.heads()] == [64]

    def test_a_branch_that_another_process_forgot_is_stored_again(self, store):
        ctx = context(store)
        ctx.fit(tool_loop(30))
        context(store).forget(owner="")
        ctx.fit(tool_loop(60))
        assert ctx.archive.history(ctx.archive.heads()[0]) == tool_loop(60)


class TestWhoseConversation:
    def test_a_thread_that_has_not_fitted_sees_nothing(self):
        ctx = context()
        ctx.fit(tool_loop(30))
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(ctx.history).result() == []
            with pytest.raises(CtxfoldError, match="no conversation"):
                pool.submit(ctx.recall, 3).result()

    def test_a_handle_follows_its_conversation_across_threads(self):
        chat = context().open(owner="u", conversation="c")
        chat.fit(tool_loop(30))
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(chat.recall, 3).result() == output("step_0")

    def test_tasks_each_have_their_own(self):
        ctx = context()

        async def converse(name):
            for count in (5, 15, 30):
                await ctx.afit_request({"messages": tool_loop(count, name)})
                await asyncio.sleep(0)
                assert ctx.recall(3) == output(f"{name}_0")
            return await ctx.afit(tool_loop(30, name))

        async def main():
            return await asyncio.gather(converse("ann"), converse("bob"))

        ann, bob = asyncio.run(main())
        assert "bob" not in text_in(ann) and "ann_" not in text_in(bob)

    def test_a_handles_pins_are_its_own_and_the_programs_are_everyones(self):
        ctx = context()
        ann, bob = ctx.open(owner="u"), ctx.open(owner="u")
        ctx.pin("Be brief.")
        ann.pin("Her name is Ann.")
        history = [user("Hi"), assistant("Hello."), user("Who am I?")]
        assert "Ann" in text_in(ann.fit(history))
        assert "Ann" not in text_in(bob.fit(history)) and "Be brief." in text_in(bob.fit(history))
        assert text_in(ann.fit(history)).count("Her name is Ann.") == 1

    def test_a_dropped_context_is_freed(self):
        ctx = context()
        ctx.fit(tool_loop(30))
        archive = weakref.ref(ctx.archive)
        del ctx
        gc.collect()
        assert archive() is None
