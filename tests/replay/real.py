"""Logs that the real clients wrote: those in real_logs/, which record.py makes, and any in a home folder."""

import tarfile
from functools import cache
from pathlib import Path

import pytest

from ctxfold.replay import replay
from ctxfold.replay.finding import offers_in, places
from ctxfold.replay.records import records_in

REAL_LOGS = Path(__file__).parent / "real_logs"
TASK, SUBTASK = "Read the logs, and find the slow query.", "Count the lines of logs/9.log."
# The clients whose logs can be read, by their command.
TITLES = {"claude": "Claude Code", "codex": "Codex", "pi": "pi", "opencode": "opencode", "gemini": "Gemini CLI"}


def place_of(client_name, home):
    return next(place for place in places({}, Path(home)) if place.client == TITLES[client_name.partition("-")[0]])


@cache
def files_of(client_name):
    with tarfile.open(REAL_LOGS / f"{client_name}.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def unpack(client_name, home):
    """Returns the folder or the database that has the logs."""
    for name, data in files_of(client_name).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(data)
    return place_of(client_name, home).path


def records_of(client_name):
    """The main session's."""
    texts = [data for name, data in files_of(client_name).items() if name.endswith((".jsonl", "export.json"))]
    return records_in(max(texts, key=len).decode(), client_name).values


def check_log(client_name, home_folder):
    """The client's logs are found and replayed, whether or not it ran through ctxfold. Returns the comparison."""
    everything, *_ = offers_in(place_of(client_name, home_folder))
    comparison = replay(everything.path, 60_000, strategies=[], budgets=[])
    totals, recorded, reproduced = comparison.rows[0].totals, comparison.recorded, comparison.reproduced
    assert not comparison.warnings and not any("malformed" in note for note in comparison.notes)
    assert all(run.is_timed and run.listed_for for run in comparison.runs)
    assert totals.calls and not totals.invalid and not totals.over_budget
    # The usage that is used is that of the logged messages. The fake's tokens are only roughly a model's.
    assert recorded.calls and reproduced.tokens == pytest.approx(recorded.tokens, rel=0.75)
    assert recorded.calls == totals.calls or any("ctxfold run" in note for note in comparison.notes)
    return comparison
