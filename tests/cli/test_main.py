import subprocess
import sys
from pathlib import Path

import pytest

from ctxfold.cli import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(ctxfold, name):
    assert COMMANDS[name] in ctxfold("--help").out
    usage = ctxfold(name, "--help").out.splitlines()[0]
    assert usage.startswith(f"Usage: ctxfold {name}") and "[[" not in usage


def test_help_loads_no_command_and_nothing_heavy():
    probe = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from ctxfold.cli import main; main()"
    loaded = subprocess.check_output([sys.executable, "-c", probe, "--help"], text=True).split()
    assert {"ctxfold.cli.fit", "ctxfold.context", "numpy", "rich"}.isdisjoint(loaded)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="This system has no device that is always full.")
def test_output_to_a_full_disk_gets_one_line():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "ctxfold", "count"]
        run = subprocess.run(command, input="hello", stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "Error: [Errno 28] No space left on device\n")


@pytest.mark.parametrize("budget", ["0.5", "16k", "16,000"])
def test_a_misspelt_budget_to_compare_with_is_not_taken_for_a_strategy(ctxfold, budget):
    assert ctxfold("replay", "run.json", "--against", budget).is_refusal("plain digits")


def test_version(ctxfold):
    assert ctxfold("--version").out.startswith("ctxfold 0.")
