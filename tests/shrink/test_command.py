import io
import random

import pytest

from ctxfold.cli import main
from ctxfold.shrink import shrink
from tests.shrink import samples

LOG = samples.log(random.Random(0), 900)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["shrink", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_a_file_is_shrunk_for_a_query(tmp_path, capsys):
    (tmp_path / "app.log").write_text(LOG)
    assert run(capsys, tmp_path / "app.log", "-n", 200, "-q", "river") == (0, shrink(LOG, 200, "river") + "\n", "")


def test_standard_input_that_fits_passes_through(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("你好\n".encode())))
    assert run(capsys) == (0, "你好\n", "")


def test_a_missing_file_is_one_line(tmp_path, capsys):
    code, out, error = run(capsys, tmp_path / "none.log")
    assert (code, out, error.count("\n")) == (1, "", 1)
    assert "none.log" in error
