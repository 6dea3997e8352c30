"""Stores that each schema wrote (see stores/write.py) must keep working."""

import json
import shutil
from pathlib import Path

import pytest

from ctxfold import Context
from ctxfold.archive.schema import MIGRATIONS


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_an_old_store_opens_recalls_and_goes_on(version, tmp_path):
    original = Path(__file__).parent / "stores" / f"schema-{version}.db"
    history = json.loads(original.with_suffix(".json").read_text())
    store = shutil.copy(original, tmp_path)
    with Context("gpt-4o", 1500, store=store, owner="ann", conversation="orders") as context:
        assert context.history() == history
        assert context.recall(5) == history[5]["content"]
        assert context.archive.files("ann") == {"/memories/ann": "喝茶"}
        view = context.fit([*history, {"role": "assistant", "content": "Done."}, {"role": "user", "content": "Thanks"}])
        assert "Never refund twice." in json.dumps(view) and context.report.folds
