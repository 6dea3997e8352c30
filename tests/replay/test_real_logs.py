"""Each client's reader, on a log that the client wrote, and on that log with one thing changed."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from ctxfold import CtxfoldError
from ctxfold.relay.handover import OPENING
from ctxfold.replay import Recording, replay, transcripts
from tests.replay.real import TASK, TITLES, check_log, files_of, records_of, unpack
from tests.replay.samples import lines, metered
from tests.support.fake_provider import check


def recordings(records):
    return [Recording(each.body, receipts=each.receipts) for each in transcripts.parse(lines(records), "log")]


def calls(records):
    return [len(each.calls) for each in recordings(records)]


def said(records, run=-1):
    return "\n".join(piece.message.full_text for piece in recordings(records)[run].pieces)


@pytest.mark.parametrize("client", TITLES)
def test_each_call_has_the_history_and_the_usage_that_the_provider_saw(client, tmp_path):
    place, found = unpack(client, tmp_path), []
    for path in [place] if place.is_file() else place.rglob("*.jsonl"):
        for transcript in transcripts.read(path):
            run = Recording(transcript.body, receipts=transcript.receipts)
            for call, receipt in zip(run.calls, run.conditions.receipts, strict=True):
                outputs = sorted(set(re.findall(r"query_\d+_0", json.dumps(run.messages[: call.end]))))
                found.append({"input": receipt.usage.input, "cached": receipt.usage.cache_read, "outputs": outputs})
                assert receipt.time
    received = json.loads(files_of(client)["received.json"])
    assert len(received) > 10 and sorted(found, key=str) == sorted(received, key=str)


@pytest.mark.parametrize("client", TITLES)
def test_the_home_folder_passes_the_check_for_fresh_ones(client, tmp_path):
    unpack(client, tmp_path)
    comparison = check_log(client, tmp_path)
    assert comparison.recorded.calls == comparison.whole.calls and len(comparison.runs) >= 2 + (client != "pi")


@pytest.mark.parametrize("client", ["claude", "pi", "opencode"])
def test_the_provider_would_take_each_rebuilt_history(client):
    for run in recordings(records_of(client)):
        body = {"model": run.model, "max_tokens": 10, "messages": run.messages[: run.calls[-1].end]}
        assert not check("anthropic", body, binding=False)


@pytest.mark.parametrize("client", ["claude", "pi"])
def test_the_logged_system_prompt_and_tools_are_used(client):
    for run in recordings(records_of(client)):
        assert run.system_text and "bash" in {tool["name"].lower() for tool in run.request.tools}


def test_claude_codes_reminders_are_in_the_history_but_are_not_the_persons_words():
    opening = recordings(records_of("claude"))[0].pieces[0]
    assert "<system-reminder>" in opening.text and opening.words == TASK


def test_codexs_estimate_after_a_compaction_within_a_turn_is_no_calls_usage():
    records = [each for each in records_of("codex") if "Sum it all up" not in json.dumps(each)]
    usages = [
        [each.usage for each in run.conditions.receipts]
        for run in (recordings(records)[1], recordings(records_of("codex"))[1])
    ]
    assert usages[0] == usages[1] and all(usages[0])


class TestPi:
    @pytest.fixture
    def records(self):
        return records_of("pi")

    @staticmethod
    def with_entry(records, parent=None, **entry):
        return [*records, {"id": f"new{len(records)}", "parentId": (parent or records[-1])["id"], **entry}]

    def test_a_branch_leaves_the_later_steps_and_their_compaction_behind(self, records):
        first_result = next(each for each in records if "query_0_0" in json.dumps(each))
        records = self.with_entry(records, first_result, type="branch_summary", summary="It led nowhere.")
        assert calls(records) == [1] and "It led nowhere." in said(records)

    def test_an_edit_replaces_or_removes_a_message(self, records):
        result, reply = records[-2:]
        records = self.with_entry(records, type="context_edit", targetId=result["id"], replacement={"content": "Gone."})
        records = self.with_entry(records, type="context_edit", targetId=reply["id"], replacement=None)
        assert said(records).endswith("cat logs/5.log\nGone.")

    def test_what_the_model_never_gets_is_left_out(self, records):
        shell = {"role": "bashExecution", "command": "ls", "output": "shown"}
        broken = {"role": "assistant", "content": [{"type": "text", "text": "secret"}], "stopReason": "aborted"}
        for message in shell | {"output": "secret", "excludeFromContext": True}, broken, shell:
            records = self.with_entry(records, type="message", message=message)
        assert "shown" in said(records) and "secret" not in said(records)

    def test_a_fork_has_only_its_own_calls(self, records, tmp_path):
        records[0] |= {"parentSession": "other.jsonl", "timestamp": records[-2]["timestamp"]}
        (tmp_path / "log").write_text(lines(records), "utf-8")
        assert calls(records) == [0, 1] and not replay(tmp_path / "log").warnings

    def test_the_first_version_has_no_ids(self, records):
        expected, ids = said(records), [each["id"] for each in records]
        for each in records[1:]:
            del each["id"], each["parentId"]
            if kept := each.pop("firstKeptEntryId", None):
                each["firstKeptEntryIndex"] = ids.index(kept)
        assert said(records) == expected


class TestOpencode:
    def test_an_export_is_read_as_the_database_is(self, tmp_path):
        stored = transcripts.read(unpack("opencode", tmp_path))
        exported = transcripts.read(tmp_path / "export.json")
        assert [each[1:] for each in exported] == [each[1:] for each in stored[:2]] and "subagent" in stored[2].name

    def test_the_database_is_read_beside_a_writer_and_is_not_changed(self, tmp_path):
        path = unpack("opencode", tmp_path / "odd #1?%20")
        with closing(sqlite3.connect(path, isolation_level=None)) as writer:
            writer.executescript("PRAGMA journal_mode = WAL; UPDATE session SET title = 'Renamed'")
            writer.executescript("BEGIN IMMEDIATE; DELETE FROM part")
            before = path.read_bytes()
            assert [each.name.count("Renamed") for each in transcripts.read(path)] == [1, 1, 1]
            writer.execute("COMMIT")
            assert path.read_bytes() == before

    def test_another_database_is_refused(self, tmp_path):
        with closing(sqlite3.connect(tmp_path / "other.db")) as other:
            other.execute("CREATE TABLE things (name)")
        with pytest.raises(CtxfoldError, match="opencode's database: no such table"):
            replay(tmp_path / "other.db")

    def test_undone_and_failed_replies_are_left_out(self):
        [export] = records_of("opencode")
        export["info"]["revert"] = {"messageID": export["messages"][4]["info"]["id"]}
        export["messages"][1]["info"]["error"] = {"name": "APIError"}
        assert calls([export]) == [2] and "query_0_0" not in said([export])

    def test_a_cleared_result_is_whole_until_it_was_cleared(self):
        [export] = records_of("opencode")
        tool = next(part for part in export["messages"][1]["parts"] if part["type"] == "tool")
        tool["state"]["time"]["compacted"] = export["messages"][4]["info"]["time"]["created"] - 1
        assert calls([export]) == [3, 6, 2]
        assert "query_0_0" in said([export], 0) and "query_0_0" not in said([export], 1)


class TestGemini:
    @pytest.fixture
    def records(self):
        """Up to the first resumption."""
        records = records_of("gemini")
        return records[: next(at for at, each in enumerate(records) if "$patch" in each)]

    def test_a_rewind_drops_the_later_steps(self, records):
        third = next(each for each in records if "logs/99.log" in json.dumps(each))
        assert calls([*records, {"$rewindTo": third["id"]}]) == [2]

    def test_an_older_file_is_one_object_with_each_result_beside_its_call(self, records):
        latest = {each["id"]: each for each in records if "id" in each}.values()
        messages = [each for each in latest if "functionResponse" not in json.dumps(each["content"])]
        assert said([records[0] | {"messages": messages}]) == said(records)

    def test_a_masked_result_is_whole_until_it_was_masked(self, records):
        result = next(each for each in records if "query_0_0" in json.dumps(each.get("content")))
        masked = [{"functionResponse": result["content"][0]["functionResponse"] | {"response": {"output": "Masked."}}}]
        records.insert(records.index(result) + 2, {"$patch": {"updates": [{"id": result["id"], "content": masked}]}})
        assert calls(records) == [1, 6] and "query_0_0" in said(records, 0) and "Masked." in said(records, 1)


class TestUnderCtxfoldRun:
    @staticmethod
    def played(records, tmp_path):
        (tmp_path / "log").write_text(lines(records), "utf-8")
        return replay(tmp_path / "log", 12_000, strategies=[], budgets=[])

    @staticmethod
    def shrunk(records, first_call, tokens):
        for reply in records[1 + 2 * first_call :: 2]:
            reply["message"]["usage"]["cache_read_input_tokens"] -= tokens
        return records

    def test_the_usage_of_views_changes_no_figure_and_is_not_shown_as_the_bill(self, tmp_path):
        plain = self.played(metered(24, fixed=3_000, rows=60), tmp_path)
        folded = self.played(self.shrunk(metered(24, fixed=3_000, rows=60), 16, 9_000), tmp_path)
        assert (folded.whole, folded.rows) == (plain.whole, plain.rows)
        assert (plain.table()[1][0], folded.table()[1][0]) == ("as recorded", "send everything")
        assert any("ctxfold stats" in note for note in folded.notes)

    def test_after_our_summary_a_large_view_is_not_taken_for_a_fixed_prompt(self, tmp_path):
        records = metered(8, fixed=90_000)
        records[0]["message"]["content"] = f"This session is being continued. {OPENING}0123]"
        comparison = self.played(records, tmp_path)
        assert comparison.runs[0].fixed < 100 and not comparison.recorded.calls

    def test_a_fall_is_seen_across_the_clients_own_clearing(self, tmp_path):
        [export] = records_of("opencode")
        messages = export["messages"] = export["messages"][:5]
        tool = next(part for part in messages[1]["parts"] if part["type"] == "tool")
        tool["state"]["time"]["compacted"] = messages[4]["info"]["time"]["created"] - 1
        assert self.played([export], tmp_path).recorded.calls == 4
        messages[4]["info"]["tokens"]["cache"]["read"] = 2_000
        assert self.played([export], tmp_path).recorded.calls == 3

    def test_dropped_reasoning_is_no_fold(self, tmp_path):
        records = self.shrunk(metered(24, fixed=3_000, rows=60), 16, 9_000)
        records[31]["message"]["usage"]["output_tokens"] = 9_000
        assert self.played(records, tmp_path).recorded.calls == 24
