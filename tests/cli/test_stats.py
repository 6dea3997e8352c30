"""`ctxfold stats` in a poor setting. tests/launch/ has it after real runs."""

import os
import time

import pytest
from rich.cells import cell_len

from ctxfold.archive import open_archive
from ctxfold.messages import Usage
from ctxfold.stats.records import SCOPE, Call, call_record


@pytest.fixture
def archive(tmp_path):
    call = Call("1", time.time(), "run", "claude", "one", title="修复导出" * 20, usages=[Usage(90_000)], costs=[12.5])
    with open_archive(tmp_path / "a.db") as archive:
        archive.commit(SCOPE, records=[call_record(call)])
        yield archive


@pytest.mark.parametrize("width", [40, 60, 80])
def test_the_table_fits_the_terminal_and_keeps_the_costs(ctxfold, archive, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    shown = ctxfold("stats", "--store", archive.name).out
    assert max(map(cell_len, shown.splitlines())) <= width and "$12.50" in shown and "修复导出" in shown
    assert ("expiry" in shown) == (width == 80) == ("wider terminal" not in shown)


@pytest.mark.parametrize("is_in_use", [False, True])
def test_a_store_that_may_not_be_written_is_read(ctxfold, archive, monkeypatch, tmp_path, is_in_use):
    if not is_in_use:
        archive.close()
    before = sorted(tmp_path.iterdir())
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    assert ctxfold("stats", "--store", archive.name, "--json").json["total"]["cost"] == 12.5
    assert sorted(tmp_path.iterdir()) == before
