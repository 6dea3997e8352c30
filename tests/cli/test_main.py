import subprocess
import sys
from importlib.util import find_spec

import pytest

from ctxfold.cli import COMMANDS


@pytest.mark.parametrize("name", [name for name in COMMANDS if find_spec(f"ctxfold.cli.{name}")])
def test_every_command_is_listed_and_has_help(ctxfold, name):
    assert COMMANDS[name] in ctxfold("--help").out
    assert f"Usage: ctxfold {name}" in ctxfold(name, "--help").out


def test_help_loads_no_command_and_nothing_heavy():
    probe = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from ctxfold.cli import main; main()"
    loaded = subprocess.check_output([sys.executable, "-c", probe, "--help"], text=True).split()
    assert {"ctxfold.cli.fit", "ctxfold.context", "numpy", "rich"}.isdisjoint(loaded)


def test_version(ctxfold):
    assert ctxfold("--version").out.startswith("ctxfold 0.")
