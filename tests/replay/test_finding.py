"""`ctxfold replay` with no path, in a home folder that the test makes."""

import os
import shlex
import shutil
import sys

import pytest

from ctxfold.cli import main
from ctxfold.replay.finding import places
from tests.replay.real import TASK, TITLES, unpack

MOVES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent"),
    "opencode": ("XDG_DATA_HOME", ".local/share"),
    "gemini": ("GEMINI_CLI_HOME", ""),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "my home").mkdir()
    monkeypatch.setattr(os, "environ", {"HOME": str(home), "USERPROFILE": str(home)})
    return home


@pytest.fixture
def offered(capsys):
    def run(*options):
        with pytest.raises(SystemExit) as stopped:
            main(["replay", *options])
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def test_a_program_gets_a_command_for_each_client_and_for_the_latest_sessions(home, offered):
    paths = [unpack(client, home) for client in TITLES]
    [session] = paths[0].glob("*/*.jsonl")
    os.utime(shutil.copy(session, session.with_stem("older")), (1e9, 1e9))
    status, out, _ = offered()
    titles, commands = out.splitlines()[::2], map(shlex.split, out.splitlines()[1::2])
    assert status == 0 and titles[0] == "# Claude Code: 2 sessions" and titles[1].endswith(TASK)
    assert "# opencode: 1 session" in titles
    found = [path for _, _, path in commands]
    assert set(map(str, paths)) < set(found) and found[1:3] == [str(session), str(session.with_stem("older"))]


@pytest.mark.parametrize("client", TITLES)
def test_each_clients_variable_moves_its_folder(client, home, offered, tmp_path):
    path, (variable, folder) = unpack(client, tmp_path / "elsewhere"), MOVES[client]
    os.environ[variable] = str(tmp_path / "elsewhere" / folder)
    assert shlex.split(offered()[1].splitlines()[1]) == ["ctxfold", "replay", str(path)]


def test_two_clients_can_move_their_logs_alone(tmp_path):
    moved = places({"PI_CODING_AGENT_SESSION_DIR": "/pi", "OPENCODE_DB": "/open.db"}, tmp_path)
    assert {"/pi", "/open.db"} < {place.path.as_posix() for place in moved}


def test_a_person_chooses_by_number(home, offered, monkeypatch):
    unpack("claude", home), unpack("pi", home)
    terminal, keyboard = os.openpty()
    os.write(terminal, b"7\nx\n2\n")
    with open(terminal), open(keyboard) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        status, out, err = offered("--against", "auto", "--jobs", "1")
    assert status == 0 and " 2  pi: 1 session" in err and "Choose from 1 to 2." in err
    assert "2 runs" in out and "11 calls" in out


def test_with_no_logs_it_says_where_it_looked(home, offered):
    status, out, err = offered()
    assert (status, out, err.count("\n")) == (1, "", 1) and str(home / ".codex/sessions") in err


def test_a_damaged_database_does_not_hide_the_other_logs(home, offered):
    unpack("opencode", home).write_text("not a database, " * 20), unpack("pi", home)
    status, out, err = offered()
    assert status == 0 and "pi: 1 session" in out and "opencode's database" in err
