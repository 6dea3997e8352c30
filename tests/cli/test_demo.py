import os
import re
import subprocess
import sys

import pytest

from ctxfold.cli import demo_agent


def row(label, output):
    [line] = [line for line in output.splitlines() if label in line]
    return [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", line)[:2]]


def test_the_demo_folds_saves_and_recalls(ctxfold):
    output = ctxfold("demo").out
    assert "scripted" in output and "are folded" in output
    assert row("Largest call", output)[1] <= 16_000 < row("Largest call", output)[0]
    assert row("Input cost", output)[1] < row("Input cost", output)[0]
    exact, steps = row("came back identical", output)
    assert exact == steps >= 60
    assert os.listdir(os.environ["CTXFOLD_HOME"]) == []


def test_the_demo_claims_nothing_when_everything_fits(ctxfold):
    output = ctxfold("demo", "--budget", 1_000_000).out
    assert "changed nothing" in output and "are folded" not in output


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_demo_suits_a_plain_terminal(columns):
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": columns}
    output = subprocess.check_output([sys.executable, "-m", "ctxfold", "demo"], env=environment, text=True)
    assert max(map(len, output.splitlines())) <= min(int(columns), 100)


def test_the_demo_says_so_when_python_has_no_source(ctxfold, monkeypatch, tmp_path):
    monkeypatch.setattr(demo_agent, "LIBRARY", tmp_path)
    assert ctxfold("demo").is_refusal("Python's own source")
