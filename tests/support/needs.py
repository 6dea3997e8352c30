"""Real parts that a user's machine may lack, and that CI must have."""

import json
import lzma
import os
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}")
    pytest.skip(reason, allow_module_level=True)


def corpus(name):
    """The records of a recorded data set, which is not part of the project."""
    path = CORPUS / f"{name}.jsonl.xz"
    if not path.exists():
        pytest.skip("The recorded corpus is not beside this checkout.")
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
