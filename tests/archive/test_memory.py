import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxfold import memory
from ctxfold.archive import open_archive
from ctxfold.memory import MemoryTool

NOTES = "/memories/trip/notes.md"


def tool_with_notes(archive):
    tool = MemoryTool(archive, "ann")
    assert tool.run({"command": "view", "path": "/memories"}) == "/memories is empty."
    tool.run({"command": "create", "path": NOTES, "file_text": "one\ntwo\n二\n"})
    return tool


def test_the_definition_is_anthropics():
    assert MemoryTool(open_archive(":memory:")).definition == {"type": "memory_20250818", "name": "memory"}


def test_every_command(archive):
    run = tool_with_notes(archive).run
    run({"command": "str_replace", "path": NOTES, "old_str": "two", "new_str": "2"})
    run({"command": "insert", "path": NOTES, "insert_line": 0, "insert_text": "zero\n"})
    run(json.dumps({"command": "rename", "old_path": "/memories/trip/", "new_path": "/memories/paris"}))
    assert archive.files("ann") == {"/memories/paris/notes.md": "zero\none\n2\n二\n"}
    assert run({"command": "view", "path": "/memories"}).endswith("13\t/memories/paris/notes.md")
    shown = run({"command": "view", "path": "/memories/paris/notes.md", "view_range": [3, -1]})
    assert shown.splitlines()[1:] == ["     3\t2", "     4\t二"]
    run({"command": "delete", "path": "/memories/paris"})
    assert archive.files("ann") == {}


def test_files_belong_to_the_owner_and_outlive_conversations(archive):
    tool_with_notes(archive)
    assert "does not exist" in MemoryTool(archive, "bob").run({"command": "view", "path": NOTES})
    archive.forget("ann", "")
    archive.expire(0)
    assert list(archive.export("ann")["memory"]) == [NOTES]
    archive.forget("ann")
    assert archive.files("ann") == {}


def test_concurrent_edits_are_all_kept(archive):
    tool = tool_with_notes(archive)
    calls = [{"command": "insert", "path": NOTES, "insert_line": 0, "insert_text": str(n)} for n in range(20)]
    with ThreadPoolExecutor(5) as pool:
        assert set(pool.map(tool.run, calls)) == {f"Edited {NOTES}."}
    assert len(archive.files("ann")[NOTES].splitlines()) == 23


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        ("{oops", "JSON object"),
        (None, "JSON object"),
        ({"command": ["view"]}, "`command`"),
        ({"command": "append"}, "str_replace"),
        ({"command": "view"}, "`path` is required"),
        ({"command": "view", "path": "/memories/../other"}, "inside /memories"),
        ({"command": "view", "path": "/memories-old/a"}, "inside /memories"),
        ({"command": "view", "path": "notes.md"}, "inside /memories"),
        ({"command": "view", "path": NOTES, "view_range": [0, 9]}, "from 1 to 3"),
        ({"command": "view", "path": NOTES, "view_range": "1-2"}, "[first, last]"),
        ({"command": "create", "path": "/memories/a\nb", "file_text": ""}, "printable"),
        ({"command": "create", "path": "/memories/trip", "file_text": ""}, "is a folder"),
        ({"command": "create", "path": f"{NOTES}/a", "file_text": ""}, "inside a file"),
        ({"command": "create", "path": NOTES, "file_text": "x" * 100_001}, "at most 100,000"),
        ({"command": "create", "path": "/memories/second", "file_text": ""}, "at most 1 files"),
        ({"command": "str_replace", "path": NOTES, "old_str": "o", "new_str": "0"}, "more than once"),
        ({"command": "str_replace", "path": NOTES, "old_str": "three"}, "is not in"),
        ({"command": "insert", "path": NOTES, "insert_line": 4, "insert_text": "x"}, "to 3"),
        ({"command": "insert", "path": NOTES, "insert_line": "1", "insert_text": "x"}, "an integer"),
        ({"command": "insert", "path": "/memories/trip", "insert_line": 0, "insert_text": "x"}, "is a folder"),
        ({"command": "delete", "path": "/memories/"}, "cannot be deleted"),
        ({"command": "delete", "path": "/memories/tr"}, "does not exist"),
        ({"command": "rename", "old_path": "/memories", "new_path": "/memories/a"}, "inside itself"),
        ({"command": "rename", "old_path": NOTES, "new_path": "/memories/trip"}, "already exists"),
        ({"command": "rename", "old_path": NOTES, "new_path": "/elsewhere"}, "inside /memories"),
    ],
)
def test_a_wrong_call_changes_nothing_and_says_what_to_do(call, hint, monkeypatch):
    monkeypatch.setattr(memory, "MAX_FILES", 1)
    tool = tool_with_notes(open_archive(":memory:"))
    result = tool.run(call)
    assert result.startswith("Error: ") and hint in result
    assert tool.archive.files("ann") == {NOTES: "one\ntwo\n二\n"}
