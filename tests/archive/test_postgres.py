import os
import signal
import socket
import traceback

import pytest

from ctxfold.archive import Scope, open_archive
from ctxfold.errors import StoreError
from tests.support.branches import branches, save
from tests.support.postgres import PASSWORD

ANN = Scope("ann", "")


@pytest.fixture
def archive(postgres_url, monkeypatch):
    from ctxfold.archive import postgres

    with open_archive(postgres_url) as archive:
        save(archive, ANN, "a")
        monkeypatch.setattr(postgres, "PATIENCE", 0.5)
        yield archive


def test_it_opens_while_the_server_is_down_and_carries_on_after_a_restart(postgres, postgres_url, archive):
    postgres.stop()
    try:
        late = open_archive(postgres_url)
        with pytest.raises(StoreError, match="refused"):
            late.ping()
    finally:
        postgres.start()
    with late:
        assert branches(archive) == branches(late) == [["a"]]


def test_a_frozen_server_raises(archive):
    save(archive, ANN, "ab")
    [(backend,)] = archive._read("SELECT pg_backend_pid()")
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(StoreError, match="silent"):
            save(archive, ANN, "abc")
    finally:
        os.kill(backend, signal.SIGCONT)
    assert branches(archive) == [["a", "b"]]


def test_a_server_that_never_greets_raises(postgres):
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(StoreError, match="timeout"):
        open_archive(f"postgresql://127.0.0.1:{mute.getsockname()[1]}/x?connect_timeout=2").ping()


def test_a_stuck_writer_holds_up_only_its_own_conversation(archive, postgres_url):
    from ctxfold.archive.model import id_of, scope_id

    with open_archive(postgres_url) as stuck, stuck._driver.writing(id_of("ann"), scope_id(ANN)):
        save(archive, Scope("ann", "other"), "b")
        with pytest.raises(StoreError):
            save(archive, ANN, "ab")
        assert branches(archive) == [["b"], ["a"]]


@pytest.mark.parametrize("password", ["hunter2", "x@hunter2", "hunter2/x", "hunter2%zz", "x/y?hunter2"])
def test_errors_never_show_the_password(postgres, password):
    with pytest.raises(StoreError) as caught:
        open_archive(postgres.url().replace(PASSWORD, password)).ping()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
