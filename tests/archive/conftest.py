import time

import pytest

from ctxfold.archive import open_archive
from tests.support.postgres import postgres, postgres_url  # noqa: F401


def store_of(kind, request):
    if kind == "postgres":
        return request.getfixturevalue("postgres_url")
    return ":memory:" if kind == "memory" else str(request.getfixturevalue("tmp_path") / "store.db")


@pytest.fixture(params=["memory", "file", "postgres"])
def archive(request):
    with open_archive(store_of(request.param, request)) as archive:
        yield archive


@pytest.fixture(params=["file", "postgres"])
def shared_store(request):
    """A store that several processes can open."""
    return store_of(request.param, request)


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock forward."""

    def wait(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return wait
