"""What must never cross between callers, and what must never be erased or mistaken."""

import asyncio
import contextvars
import gc
import sqlite3
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import openai
import pytest

from ctxfold import Context, CtxfoldError, StoreError, wrap
from ctxfold.fold.draft import Log
from ctxfold.strategies import KeyFacts, StepLog
from tests.relay.agents import AGENTS
from tests.support.dialects import DIALECTS, PIXEL, text_in
from tests.support.fake_provider import FakeProvider
from tests.support.runs import SYSTEM, TASK, assistant, output, steps, tool_loop, user


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def context(store=":memory:", **settings):
    return Context(**{"model": "gpt-4o", "budget": 1_500, "store": store} | settings)


def elsewhere(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def on_disk(store, text):
    return any(text.encode() in file.read_bytes() for file in store.parent.iterdir())


class TestTheLastFit:
    @pytest.mark.parametrize("way", ["task", "wait_for", "to_thread", "copied context"])
    @pytest.mark.parametrize("handle", [{}, {"budget": 1_400}, {"owner": "shop"}], ids=str)
    def test_a_fit_made_by_a_helper_ends_the_one_before(self, way, handle):
        ctx, bob = context().open(**handle) if handle else context(), tool_loop(2, "bob")

        async def serve():
            await ctx.afit(tool_loop(2, "ann"))
            if way == "copied context":
                contextvars.copy_context().run(ctx.fit, bob)
            elif way == "to_thread":
                await asyncio.to_thread(ctx.fit, bob)
            else:
                await (asyncio.create_task(ctx.afit(bob)) if way == "task" else asyncio.wait_for(ctx.afit(bob), 20))
            return ctx.history()

        assert asyncio.run(serve()) in ([], bob)

    def test_a_helper_reads_the_fit_of_the_task_that_started_it(self):
        async def serve(ctx):
            await ctx.afit(tool_loop(2))
            return await asyncio.to_thread(ctx.recall, 3)

        assert asyncio.run(serve(context())) == output("step_0")

    def test_a_handle_that_names_nobody_is_not_shared(self):
        tighter = context().open(budget=1_400)
        tighter.fit(tool_loop(2))
        assert elsewhere(tighter.history) == [] and tighter.history() == tool_loop(2)

    def test_an_owners_handle_is_shared_while_it_serves_one_history(self):
        ann = context().open(owner="ann")
        ann.fit(tool_loop(1))
        elsewhere(ann.fit, tool_loop(2))
        assert ann.history() == elsewhere(ann.history) == tool_loop(2)
        ann.fit(tool_loop(2, "other"))
        assert elsewhere(ann.history) == [] and ann.history() == tool_loop(2, "other")

    def test_a_relayed_request_that_is_not_fitted_leaves_none(self):
        with FakeProvider() as fake:
            client = wrap(AGENTS["chat"].connect(fake.url), budget=1_500)
            client.chat.completions.create(model="gpt-4o", messages=tool_loop(2))
            with pytest.raises(openai.BadRequestError):
                client.chat.completions.create(model="gpt-4o", messages=[user("Hi") | {"priority": "urgent"}])
        assert client.context.history() == [] and client.context.report is None


class TestModules:
    QUESTION = (user("What is my account balance?"),)

    @pytest.mark.parametrize("names", [[{"owner": "ann"}, {"owner": "bob"}], [{}, {}]], ids=["two owners", "one"])
    def test_they_belong_to_their_handle(self, names):
        ctx = context(modules={"tone": "Be brief."})
        ann, bob = (ctx.open(**name) for name in names)
        ann.modules.add("account", "The number is 4417.", keywords=["account"])
        ctx.modules.add("hours", "We open at nine.")
        assert "4417" in text_in(ann.fit(self.QUESTION))
        assert "4417" not in text_in([bob.fit(self.QUESTION), bob.tools("modules")])
        bob.pin("He is Bob.")
        assert "4417" not in text_in(bob.fit(self.QUESTION))
        assert [module.name for module in bob.modules] == ["tone", "hours"]

    def test_a_named_conversation_keeps_them_until_it_is_forgotten(self, store):
        context(store, owner="ann", conversation="c").modules.add("account", "It is 4417.", keywords=["account"])
        later = context(store, owner="ann", conversation="c")
        assert "4417" in text_in(later.fit(self.QUESTION))
        later.forget()
        assert not list(later.modules) and not on_disk(store, "4417")


class TestStoredViews:
    def test_a_writer_cannot_carry_one_system_prompt_into_anothers_view(self):
        def quoting(draft):
            return replace(draft.keeping(draft.rounds[-1:]), writer=lambda gap: Log(gap.history[0].message.text or "-"))

        ctx = context(strategy=quoting)
        ctx.fit([{"role": "system", "content": "Her card is 4417."}, *tool_loop(30)[1:]])
        assert "4417" not in text_in(ctx.fit(tool_loop(30)))

    def test_each_writer_has_its_own_memo(self):
        ctx = context(strategy=lambda draft: (KeyFacts() if len(draft.history) % 4 else StepLog())(draft))
        for count in range(20, 70, 7):
            assert "are folded" in text_in(ctx.fit(tool_loop(count)))

    def test_dropped_thinking_does_not_return_to_a_stranger(self):
        dialect, ctx, fed = DIALECTS["anthropic"](), context(model=None), {}
        opening = dialect.body(SYSTEM, [user(TASK)])
        for name in ("Ann", "Bob"):
            history = [user(TASK), *dialect.reply("Yes?", [], f"This is {name}.", opening)]
            handle = ctx.open()
            handle.fit_request(opening)
            handle.pin("Be brief.")
            fed[name] = handle, history, handle.fit_request(dialect.body(SYSTEM, history))["messages"]
        for handle, history, view in fed.values():
            handle.fit_request(dialect.body(SYSTEM, [*view, user("Go on.")]))
            assert handle.history() == [*history, user("Go on.")]


class TestLostOriginals:
    @pytest.mark.parametrize("feeds_back", [False, True])
    @pytest.mark.parametrize("files", ["store.db", "store.db*"])
    def test_a_store_that_is_deleted_mid_run_is_written_again(self, store, files, feeds_back):
        history, ctx, more = tool_loop(30), context(store), [assistant("Done."), user("Go on.")]
        view = ctx.fit(ctx.fit(history) if feeds_back else history)
        for file in store.parent.glob(files):
            file.unlink()
        view = ctx.fit([*(view if feeds_back else history), *more])
        later = context(store)
        later.fit(view)
        assert len(view) < len(history) and later.history() == [*history, *more]

    def test_a_store_that_another_context_has_made_anew_is_noticed(self, store):
        history, ctx = tool_loop(30), context(store)
        ctx.fit(history)
        for file in store.parent.iterdir():
            file.unlink()
        other = context(store)
        other.fit(tool_loop(20))
        other.fit(ctx.fit(history))
        assert other.history() == history

    def test_expiry_empties_the_memory_of_idle_conversations_alone(self):
        ctx = context()
        ann, bob = ctx.open(owner="ann"), ctx.open(owner="bob")
        for handle in (ann, bob):
            handle.fit(tool_loop(30))
        ctx.archive.expire(3_600)
        assert ann.recall(1) == TASK
        ctx.archive.expire(0, "ann")
        assert ann.history() == [] and bob.recall(1) == TASK

    def test_originals_that_expire_while_they_are_in_use_are_stored_again(self, store):
        history, ctx = tool_loop(30), context(store)
        ctx.fit(history)
        idle_since = time.monotonic()
        ctx.fit(history)
        assert ctx.archive.expire(time.monotonic() - idle_since) == 1
        later = context(store)
        later.fit(ctx.fit(history))
        assert later.history() == history

    @pytest.mark.parametrize("strategy", [None, "truncate"])
    def test_an_old_ref_never_names_another_message(self, store, strategy):
        history, first = tool_loop(30), context(store, strategy=strategy)
        view = first.fit(history)
        first.archive.expire(0)
        ctx = context(store, strategy=strategy)
        for _ in range(3):
            view = ctx.fit([*view, *steps(15, "later")])
            assert ctx.recall(1) == TASK and "cannot be recalled" in str(ctx.report)
            for ref in range(2, len(history)):
                with pytest.raises(CtxfoldError, match="is gone"):
                    ctx.recall(ref)
        assert "later_3" in ctx.recall(ctx.search("later_3")[0].ref)

    @pytest.mark.parametrize(
        "damage",
        [
            "UPDATE ctxfold_messages SET body = CAST(replace(body, 'step_3 row', 'step_8 row') AS BLOB)",
            "DELETE FROM ctxfold_messages WHERE instr(CAST(body AS TEXT), 'step_3 row')",
        ],
    )
    def test_a_damaged_original_is_an_error(self, store, damage):
        view = context(store).fit(tool_loop(30))
        with closing(sqlite3.connect(store)) as connection, connection:
            connection.execute(damage)
        with pytest.raises(StoreError, match="damaged"):
            context(store).fit(view)


class TestErasure:
    def test_the_default_owner_must_be_named(self, store):
        ctx = context(store)
        ctx.fit(tool_loop(30))
        with pytest.raises(CtxfoldError, match="Say what to forget"):
            ctx.forget()
        ctx.open(conversation="c").forget()
        assert len(ctx.archive.heads()) == 1
        ctx.forget(owner="")
        assert ctx.archive.heads() == []

    def test_one_that_fails_empties_memory_and_is_finished_by_the_next(self, store, monkeypatch):
        def full(connection):
            raise sqlite3.OperationalError("database or disk is full")

        ann = context(store, owner="ann")
        ann.fit(tool_loop(30, "marzipan"))
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr("ctxfold.archive.sqlite._empty_the_log", full)
            ann.forget()
        assert ann.history() == [] and on_disk(store, "marzipan")
        ann.forget()
        assert not on_disk(store, "marzipan")

    def test_erasing_nobody_writes_nothing(self, store):
        ctx = context(store)
        ctx.fit(tool_loop(30))
        before = {file: file.read_bytes() for file in store.parent.glob("*") if not file.name.endswith("shm")}
        ctx.forget(owner="nobody")
        ctx.forget(conversation="none")
        assert {file: file.read_bytes() for file in before} == before


def test_folded_media_count_towards_the_bound_on_memory(monkeypatch):
    class Picture(str):
        pass

    monkeypatch.setattr("ctxfold.conversation.cache.MOST_BYTES", 1_500_000)
    ctx, held = context(), []
    for number in range(4):
        held.append(weakref.ref(url := Picture(f"data:image/png;base64,{PIXEL}{str(number) * 1_000_000}")))
        picture = user([{"type": "image_url", "image_url": {"url": url}}])
        ctx.fit([user(f"{TASK} It is job {number}."), assistant("Show me."), picture, assistant("Hm."), *steps(20)])
    del url, picture
    gc.collect()
    assert [each() is not None for each in held] == [False, False, False, True]
