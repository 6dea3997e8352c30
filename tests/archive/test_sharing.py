"""One store under threads, processes, forks and kills."""

import multiprocessing
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxfold.archive import Record, Scope, open_archive, schema
from ctxfold.errors import StoreError
from tests.support.branches import branches, save

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="These tests fork."),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]

ANN = Scope("ann", "")


def forked(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def steps(name, count):
    return ["same opening", *(f"{name} step {step}" for step in range(count))]


def converse(archive, name):
    """Commit a conversation step by step, competing for a record at each. Returns the winners."""
    winners = []
    for step in range(1, 11):
        save(archive, ANN, steps(name, step), start=0 if step == 1 else step)
        winners += archive.commit(ANN, records=[Record(b"node", str(step), name.encode())])
    return winners


def test_threads_agree_on_every_record(archive):
    with ThreadPoolExecutor(12) as pool:
        winners = list(pool.map(lambda name: converse(archive, name), "abcdefghijkl"))
    assert all(each == winners[0] for each in winners)
    assert sorted(branches(archive)) == [steps(name, 10) for name in "abcdefghijkl"]


def test_eight_processes_create_and_share_a_store(shared_store):
    results = multiprocessing.SimpleQueue()
    workers = [
        forked(lambda name: results.put(converse(open_archive(shared_store), name)), each) for each in "abcdefgh"
    ]
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 8
    assert len({tuple(results.get()) for _ in workers}) == 1
    with open_archive(shared_store) as archive:
        assert sorted(branches(archive)) == [steps(name, 10) for name in "abcdefgh"]


def test_a_child_keeps_using_an_archive_that_its_parent_closes(shared_store):
    archive, turn = open_archive(shared_store), multiprocessing.Barrier(2, timeout=20)
    save(archive, ANN, ["parent"])

    def child():
        save(archive, ANN, ["before"])
        turn.wait()
        turn.wait()
        save(archive, ANN, ["after"])

    process = forked(child)
    turn.wait()
    assert len(archive.heads()) == 2
    archive.close()
    turn.wait()
    process.join()
    assert branches(archive) == [["after"], ["before"], ["parent"]]
    archive.close()


def test_every_commit_that_returned_survives_a_kill(shared_store):
    rng, committed = random.Random(0), {}

    def work(name, count):
        archive, texts = open_archive(shared_store), []
        while True:
            texts.append(f"{name} {len(texts)} " * 900)
            save(archive, Scope("ann", name), texts, start=len(texts) - 1)
            count.value = len(texts)

    for name in map(str, range(int(os.environ.get("CTXFOLD_TEST_KILLS", 20)))):
        committed[name] = multiprocessing.RawValue("i")
        process = forked(work, name, committed[name])
        time.sleep(rng.uniform(0, 0.08))
        process.kill()
        process.join()
        assert process.exitcode == -9
    with open_archive(shared_store) as archive:
        for name, count in committed.items():
            [texts] = branches(archive, "ann", name) or [[]]
            assert count.value <= len(texts) <= count.value + 1
            assert texts == [f"{name} {step} " * 900 for step in range(len(texts))]


def test_forgetting_one_conversation_never_takes_a_message_from_another(archive):
    def keep(number):
        save(archive, Scope("ann", str(number)), [f"shared {number}"])

    def churn(number):
        save(archive, Scope("ann", "doomed"), [f"shared {number}"])
        archive.forget("ann", "doomed")

    with ThreadPoolExecutor(4) as pool:
        for job in [pool.submit(action, number) for number in range(30) for action in (churn, keep)]:
            job.result()
    assert sorted(branches(archive)) == sorted([f"shared {number}"] for number in range(30))


def test_a_migration_is_applied_whole_or_not_at_all(shared_store, monkeypatch):
    def reopened(*migrations):
        with monkeypatch.context() as patch:
            patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, *migrations])
            with open_archive(shared_store) as archive:
                return branches(archive)

    with open_archive(shared_store) as archive:
        save(archive, ANN, "a")
    with pytest.raises(StoreError):
        reopened("DELETE FROM ctxfold_heads; CREATE TABLE extra (n INTEGER); NOT SQL")
    assert reopened() == [["a"]]
    assert reopened("CREATE TABLE extra (n INTEGER)") == [["a"]]
    with pytest.raises(StoreError, match="newer ctxfold"):
        reopened()
