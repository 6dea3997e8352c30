import pytest

from ctxfold import formats
from ctxfold.replay import replay, transcripts
from tests.replay import samples
from tests.replay.samples import answer, asked, counted, lines, replied, rollout, said, text, use
from tests.support.fake_provider import check
from tests.support.needs import CORPUS
from tests.support.runs import SYSTEM, TASK

OPENING = [asked("a", None, "first"), replied("b", "a", text("one"))]


def bodies(records):
    return [transcript.body for transcript in transcripts.parse(lines(records), "log")]


def texts(records):
    """What was said in each run."""
    runs = [(formats.detect(body, formats.listed(body)), formats.listed(body)) for body in bodies(records)]
    return [[api.read(message).text for message in messages] for api, messages in runs]


def test_claude_code_splits_a_reply_and_puts_parallel_results_on_side_branches():
    [body] = bodies(
        [
            asked("a", None, TASK),
            replied("b", "a", text("Both."), "msg_1"),
            replied("c", "b", use("x"), "msg_1"),
            asked("d", "c", [answer("x")]),
            replied("e", "c", use("y"), "msg_1"),
            asked("f", "e", [answer("y")]),
            asked("g", "d", "and hurry"),
            replied("h", "g", text("Done.")),
        ]
    )
    assert [message["content"] for message in body["messages"]] == [
        [text(TASK)],
        [text("Both."), use("x"), use("y")],
        [answer("x"), answer("y"), text("and hurry")],
        [text("Done.")],
    ]
    assert body["model"] == "claude-sonnet-4-5"
    assert not check("anthropic", body | {"max_tokens": 10, "messages": body["messages"][:-1]})


def test_claude_code_leaves_out_a_branch_that_the_user_went_back_on():
    abandoned = [asked("c", "b", "wrong"), replied("d", "c", text("two"))]
    hook = {"type": "progress", "uuid": "p", "parentUuid": "b"}
    again = [hook, asked("e", "p", "right"), replied("f", "e", text("three"))]
    assert texts([*OPENING, *abandoned, *again]) == [["first", "one", "right", "three"]]


@pytest.mark.parametrize("parent", [None, "never written", "c"])
def test_claude_code_follows_the_file_where_a_parent_is_no_use(parent):
    assert texts([*OPENING, asked("c", parent, "second")]) == [["first", "one", "second"]]


def test_claude_code_skips_repeated_records_and_its_own_notices():
    notice = replied("c", "b", text("API Error"), model="<synthetic>")
    assert texts([*OPENING, *OPENING, notice, asked("d", "c", "second")]) == [["first", "one", "second"]]


@pytest.mark.parametrize("marks", [{"isSidechain": True}, {"isSidechain": True, "agentId": "a1"}])
def test_a_claude_code_subagent_is_a_run_of_its_own(marks):
    side = [asked("s", None, "search", **marks), replied("t", "s", text("found"), **marks)]
    assert texts([*OPENING, *side, asked("c", "b", "second")]) == [["first", "one", "second"], ["search", "found"]]


def test_claude_code_starts_a_run_at_each_compaction():
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "c", "logicalParentUuid": "b"}
    after = [boundary, asked("d", "c", "summary", isCompactSummary=True), replied("e", "d", text("two"))]
    assert texts([*OPENING, *after]) == [["first", "one"], ["summary", "two"]]


def test_codex_gives_its_instructions_model_and_items():
    [body] = bodies([*samples.codex(2), rollout("response_item", type="ghost_snapshot", ghost_commit={})])
    assert (body["instructions"], body["model"], len(body["input"])) == (SYSTEM, "gpt-5-codex", 8)


@pytest.mark.parametrize("comes_first", [False, True], ids=["count after its reply", "count ahead of it"])
def test_codex_gives_each_reply_its_own_count(comes_first):
    records = [said("user", TASK)]
    for step, tokens in enumerate([1000, 2000, None, 4000]):
        reply = [
            rollout("response_item", type="reasoning", summary=[]),
            rollout("response_item", type="function_call", name="shell", arguments="{}", call_id=f"c{step}"),
        ]
        count, repeat = [counted(tokens, 500)] if tokens else [], [counted(1000, 500)] if step == 1 else []
        records += [rollout("turn_context", model="gpt-5"), *repeat, *(count + reply if comes_first else reply + count)]
        records.append(rollout("response_item", type="function_call_output", call_id=f"c{step}", output="ok"))
    [run] = transcripts.parse(lines(records), "log")
    usages = {at: each.usage and each.usage[:2] for at, each in run.receipts.items()}
    assert usages == {1: (1000, 500), 4: (2000, 500), 7: None, 10: (4000, 500)}
    assert all(each.time for each in run.receipts.values())


def test_mini_swe_agent_gives_its_usage_and_times():
    [record] = samples.mini_swe_agent(2)
    record["messages"][4]["extra"] = {"timestamp": 1.7e9, "response": {"usage": {"prompt_tokens": 900}}}
    receipt = transcripts.parse(lines([record]), "log")[0].receipts[4]
    assert (receipt.time, receipt.usage.input) == (1.7e9, 900)


def test_codex_rolls_back_a_persons_turns():
    notice = said("user", "<environment_context>moved</environment_context>")
    turns = [said("user", "first"), said("assistant", "one"), said("user", "wrong"), notice, said("assistant", "two")]
    rollback = rollout("event_msg", type="thread_rolled_back", num_turns=1)
    assert texts([*turns, rollback, said("user", "right")]) == [["first", "one", "right"]]


def test_codex_starts_a_run_at_each_compaction():
    before, after = [said("user", "first"), said("assistant", "one")], said("assistant", "two")
    replaced = rollout("compacted", message="", replacement_history=[said("user", "summary")["payload"]])
    assert texts([*before, replaced, after]) == [["first", "one"], ["summary", "two"]]
    assert texts([*before, rollout("compacted", message="summary"), after])[1] == ["first", "summary", "two"]


@pytest.mark.parametrize("kind", [samples.swe_agent, samples.mini_swe_agent])
def test_a_trajectory_loses_its_bookkeeping(kind):
    [body] = bodies(kind(3))
    assert body["model"] == "gpt-4o"
    assert [{"content": None} | message for message in body["messages"]] == samples.forgetful(3)


@pytest.mark.parametrize("kind", samples.KINDS)
def test_each_kind_of_log_replays(kind, tmp_path):
    (tmp_path / "log").write_text(lines(samples.KINDS[kind](12)), "utf-8")
    totals = replay(tmp_path / "log", 1500, strategies=[], budgets=[]).rows[0].totals
    assert totals.calls >= 12 and totals.folds and totals.peak <= 1500 and not totals.invalid


def test_logs_that_the_real_tools_wrote():
    if not (CORPUS / "transcripts").is_dir():
        pytest.skip("The recorded corpus is not beside this checkout.")
    comparison = replay(CORPUS / "transcripts", 64_000, strategies=[], budgets=[])
    totals = comparison.rows[0].totals
    assert len(comparison.runs) >= 4 and not comparison.warnings
    assert totals.folds and not totals.invalid and not totals.over_budget
    for run in comparison.runs:
        if "claude-code-long" in run.name or "pi.jsonl" in run.name:
            assert run.recorded.calls == run.whole.calls
            assert run.whole.tokens == pytest.approx(run.recorded.tokens, rel=0.05)
            assert run.whole.cost == pytest.approx(run.recorded.cost, rel=0.1)
