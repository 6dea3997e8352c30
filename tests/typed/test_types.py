"""What a type checker makes of ctxfold in a user's program."""

import os
import subprocess
import sys
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from ctxfold.settings import HandleSettings, Preset, Settings
from ctxfold.strategies import PRESETS
from tests.support.needs import missing

ROOT = Path(__file__).parents[2]


def test_the_documented_calls_pass_and_mistakes_do_not():
    for name in ("mypy", "agents", "langchain", "pydantic_ai", "strands"):
        if not find_spec(name):
            missing(f"{name} is not installed.")
    # From the root, it shares the cache of the project's own check.
    command = [sys.executable, "-m", "mypy", "--strict", "tests/typed/program.py"]
    run = subprocess.run(command, cwd=ROOT, env=os.environ | {"MYPYPATH": "src"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_types_name_every_setting_and_preset():
    assert HandleSettings.__optional_keys__ == {field.name for field in fields(Settings)}
    assert set(get_args(Preset)) == set(PRESETS)
