import os
import random
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ctxfold.archive import Record, Scope, open_archive, sqlite
from ctxfold.errors import StoreError
from tests.support.branches import branches, save

ANN = Scope("ann", "")
posix_only = pytest.mark.skipif(os.name != "posix", reason="This needs POSIX permissions and limits.")


def raw_bytes(folder):
    # In another process: closing a file here would drop this process's locks on it.
    dump = "import sys; [sys.stdout.buffer.write(open(name, 'rb').read()) for name in sys.argv[1:]]"
    return subprocess.check_output([sys.executable, "-c", dump, *folder.iterdir()])


@posix_only
def test_the_default_store_is_private_and_created_by_the_first_commit(tmp_path, monkeypatch):
    home = tmp_path / "data"
    monkeypatch.setenv("CTXFOLD_HOME", str(home))
    reader, writer = open_archive(None), open_archive(None)
    assert reader.heads() == []
    assert not reader.exists and not home.exists()
    save(writer, ANN, "a")
    assert branches(reader) == [["a"]]
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in home.iterdir()} == {0o600}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have other folders.")
def test_the_default_store_is_in_the_users_data_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("CTXFOLD_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert Path(open_archive(None).name) == tmp_path / "ctxfold" / "archive.db"


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "not a file"), ("notes.txt/store.db", "not a folder"), ("notes.txt", "not a database"), ("\0", "null")],
)
def test_an_unusable_path_is_refused_at_once(tmp_path, name, cause):
    (tmp_path / "notes.txt").write_text("Some notes.")
    with pytest.raises(StoreError, match=cause):
        open_archive(tmp_path / name)
    assert (tmp_path / "notes.txt").read_text() == "Some notes."


def test_an_unwritable_folder_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(StoreError, match="not writable"):
        open_archive(tmp_path / "new" / "store.db")


@pytest.mark.parametrize("store", ["mysql://me:secret@db/x", "host=db password=secret", "postgresql:/me:secret@db", 7])
def test_other_kinds_of_store_are_refused_without_being_quoted(store):
    with pytest.raises(StoreError, match="postgresql://") as caught:
        open_archive(store)
    assert "secret" not in str(caught.value)


def test_another_programs_database_is_left_untouched(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE orders (id)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="another program"):
        open_archive(path)
    assert path.read_bytes() == before


@posix_only
def test_a_full_disk_raises_and_loses_nothing(tmp_path):
    import resource

    archive = open_archive(tmp_path / "store.db")
    save(archive, ANN, "a")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(StoreError, match="disk"):
            save(archive, ANN, ["a", "b" * 1_000_000])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert branches(archive) == [["a"]]
    save(archive, ANN, "ab")
    assert branches(archive) == [["a", "b"]]


def test_a_stuck_writer_blocks_commits_for_a_while_and_reads_never(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0.05)
    archive = open_archive(tmp_path / "store.db")
    save(archive, ANN, "a")
    with open_archive(tmp_path / "store.db").editing_files("bob"):
        assert branches(archive) == [["a"]]
        with pytest.raises(StoreError, match="locked"):
            save(archive, ANN, "ab")


@pytest.mark.parametrize("conversation", [None, "SECRET name"])
def test_forget_leaves_no_byte_in_the_files(tmp_path, conversation):
    rng = random.Random(1)
    archive, bystander = open_archive(tmp_path / "store.db"), open_archive(tmp_path / "store.db")
    doomed = Scope("ann" if conversation else "SECRET owner", "SECRET name")
    kept = Scope("ann", "kept")
    for step in range(60):
        for scope, word in ((doomed, "SECRET"), (kept, "public")):
            text = f"{word} {step} " * rng.choice([1, 30, 2000])
            save(archive, scope, [text], system=[f"{word} {step}"], records=[Record(b"n", text[:12], text.encode())])
    if conversation is None:
        with archive.editing_files(doomed.owner) as files:
            files["/memories/SECRET"] = "SECRET"
    assert len(bystander.heads()) == 120
    assert b"SECRET" in raw_bytes(tmp_path)
    archive.forget(doomed.owner, conversation)
    assert b"SECRET" not in raw_bytes(tmp_path)
    assert len(branches(bystander)) == 60


def test_forget_says_so_when_it_cannot_clear_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0.05)
    archive = open_archive(tmp_path / "store.db")
    save(archive, ANN, ["SECRET"])
    with closing(sqlite3.connect(tmp_path / "store.db")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM ctxfold_messages").fetchall()
        with pytest.raises(StoreError, match="try again"):
            archive.forget("ann")
    archive.forget("ann")
    assert b"SECRET" not in raw_bytes(tmp_path)


def test_a_commit_is_synced_again_after_one_that_was_not(tmp_path):
    normal, full = 1, 2
    with open_archive(tmp_path / "a.db") as archive:
        for slot, (flush, level) in enumerate([(True, full), (False, normal), (True, full)]):
            archive.commit(ANN, records=[Record(b"node", str(slot), b"1")], flush=flush)
            assert archive._driver._writer.connection.run("PRAGMA synchronous") == [(level,)]
        assert len(archive.records(ANN, [b"node"])) == 3


@posix_only
def test_the_log_of_a_deleted_store_does_not_spoil_the_next(tmp_path):
    path, hold = (
        tmp_path / "store.db",
        "import sys, ctxfold; ctx = ctxfold.Context(store=sys.argv[1]); print(); input()",
    )
    with open_archive(path) as archive:
        save(archive, ANN, "a")
        with subprocess.Popen(
            [sys.executable, "-uc", hold, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as other:
            other.stdout.readline()
            path.unlink()
            save(archive, ANN, "b")
            with open_archive(path) as later:
                assert branches(later) == [["b"]]
            other.communicate(b"\n")
