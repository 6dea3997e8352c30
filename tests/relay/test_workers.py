"""A proxy under a crowd: its patience, and `serve --workers`."""

import os
import re
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ctxfold.cli import main
from ctxfold.relay.transport import BlockingTransport, finish
from tests.relay.harness import chat, eventually, http, long_chat, posts, serve
from tests.support.fake_provider import FakeProvider, Reply

on_linux = pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="finds the workers through /proc")


def work(job, seconds):
    return finish(BlockingTransport(None).work(job, seconds, is_fit=True))


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return True


def test_queueing_for_the_processor_uses_no_patience():
    with ThreadPoolExecutor(20) as callers:
        assert all(callers.map(lambda _: work(lambda: compute(0.04), 0.4), range(20)))


def test_a_crowd_that_waits_for_the_store_is_given_up():
    answered = threading.Event()
    with ThreadPoolExecutor(5) as callers:
        calls = [callers.submit(work, lambda: answered.wait(20), 0.1) for _ in range(5)]
        errors = [type(call.exception()) for call in calls]
    answered.set()
    assert errors == [TimeoutError] * 5


def test_jobs_that_wait_do_not_hold_up_the_others():
    together = threading.Barrier(20)
    with ThreadPoolExecutor(20) as callers:
        assert sorted(callers.map(lambda _: work(lambda: together.wait(5), 10), range(20))) == list(range(20))


def workers_of(process):
    return set(map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()))


def is_closed(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


@on_linux
def test_workers_send_the_same_bytes_sum_their_metrics_and_outlive_each_other(tmp_path):
    options = "--budget", 2_000, "--store", tmp_path / "store.db", "--workers", 2
    with FakeProvider() as fake, serve(fake.url, *options) as (url, process):
        eventually(lambda: len(workers_of(process)) == 2)
        first = workers_of(process)
        for resting in first:
            os.kill(resting, signal.SIGSTOP)
            try:
                assert chat(url, long_chat()).status_code == 200
                http.get(f"{url}/healthz")  # by now the request is counted
            finally:
                os.kill(resting, signal.SIGCONT)
        one, other = posts(fake)
        assert one.raw == other.raw and "are folded" in one.text

        os.kill(victim := min(first), signal.SIGKILL)
        eventually(lambda: len(workers_of(process) - {victim}) == 2)
        metrics = http.get(f"{url}/metrics").text
        assert re.findall(r"^ctxfold_(?:requests|folds)_total\S* (\d+)", metrics, re.M) == ["2", "1"]

        def slow_model(_):
            process.terminate()
            eventually(lambda: is_closed(url))
            return Reply("Still here.")

        fake.model = slow_model
        assert "Still here." in chat(url, long_chat()).text
        assert process.wait(30) == 0


@on_linux
def test_workers_end_with_their_parent(tmp_path):
    with FakeProvider() as fake, serve(fake.url, "--store", tmp_path / "store.db", "--workers", 2) as (url, process):
        process.kill()
        eventually(lambda: is_closed(url))


def test_workers_need_a_store_that_they_can_share(capsys):
    with pytest.raises(SystemExit):
        main(["serve", "--upstream", "http://127.0.0.1:1", "--store", ":memory:", "--workers", "2"])
    assert "cannot share a store in memory" in capsys.readouterr().err
