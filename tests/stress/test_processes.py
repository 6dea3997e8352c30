"""Small runs of what benchmarks/stress.py does at length."""

import os

import pytest

from tests.stress.ordeals import crowd, kills

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="These tests fork."),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def test_every_view_returned_before_a_kill_recalls_exactly(tmp_path):
    checked = kills(tmp_path / "store.db", tmp_path, count=10)
    assert checked["kills"] and checked["views"]


def test_eight_processes_return_the_same_views_and_all_recall_exactly(tmp_path):
    checked = crowd(tmp_path / "store.db", tmp_path, steps=8)
    assert checked["views"] == 10 * 8 and checked["refs"] > 100
