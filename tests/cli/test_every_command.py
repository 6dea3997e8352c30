"""Each command, run as a program from an empty folder. `.ci/wheel` also runs this on the installed wheel."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from ctxfold.cli import COMMANDS
from tests.relay.harness import chat as post
from tests.relay.harness import long_chat, serve
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.needs import missing
from tests.support.summarizers import chat, faithful

PROGRAM = Path(sys.executable).with_name("ctxfold")


def run(line, *more):
    done = subprocess.run([PROGRAM, *line.split(), *more], capture_output=True, text=True, input="")
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run.json").write_text(json.dumps(chat(16)))
    Path("runs.jsonl").write_text("\n".join(json.dumps({"messages": chat(16, f"batch_{name}")}) for name in "vwxyz"))


@pytest.fixture
def model():
    with FakeProvider(lambda asked: Reply(faithful(asked.last))) as fake:
        yield fake.url


def test_no_command_is_left_out():
    assert [name for name in COMMANDS if f"test_{name}" not in globals()] == []


def test_demo():
    assert "are folded" in run("demo")


def test_fit():
    assert "are folded" in run("fit run.json --budget 1500")


def test_count():
    assert int(run("count run.json")) > 2_000


def test_shrink():
    Path("log.txt").write_bytes(b"Starting export\r\nDone\r\n")
    assert run("shrink log.txt") == "Starting export\nDone\n"


def test_serve(model):
    with serve(model, "--budget", 2_000) as (url, _):
        assert post(url, long_chat()).headers["x-ctxfold-folds"] == "1"


def test_run(model):
    call = f"import openai; openai.OpenAI(api_key='k').chat.completions.create(**{long_chat()})"
    assert "(1 call, 1 fold)" in run(f"run --upstream {model} --budget 2000 --", sys.executable, "-c", call)


def test_stats(model):
    test_run(model)
    assert "Read every file." in run("stats") and "1 fold" in run("stats --line")
    run("stats --html sessions.html")
    assert "are folded" in Path("sessions.html").read_text(encoding="utf-8")


def test_replay():
    run("replay runs.jsonl --budget 1500 --html report.html")
    assert "batch_v_3" in Path("report.html").read_text(encoding="utf-8")


def test_archive():
    run("fit run.json --budget 1500 --owner ann")
    assert " ann " in run("archive list") and "batch_0 was checked" in run("archive show --ref 3")
    assert len(json.loads(run("archive export --owner ann"))["conversations"]) == 1
    assert "Erased" in run("archive forget --owner ann")


def test_mcp():
    if not find_spec("mcp"):
        missing('The MCP front needs the mcp extra: pip install ".[mcp]"')
    server = """input(); print('{"jsonrpc": "2.0", "id": 1, "result": {"tools": []}}', flush=True); input()"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([PROGRAM, "mcp", "--", sys.executable, "-c", server], text=True, **pipes) as front:
        print('{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}', file=front.stdin, flush=True)
        assert "ctxfold_read" in front.stdout.readline()
        front.stdin.close()


def test_optimize(model):
    Path("runner.py").write_text("def play(task, context):\n    context.fit(task['messages'])\n    return 1\n")
    flags = f"--runner runner.py:play --budget 2000 --summarizer openai:teacher --summarizer-url {model}"
    assert "Before: score 1.000" in run(f"optimize runs.jsonl {flags}")


def test_distill(model):
    run(f"distill export runs.jsonl --out pairs --budget 2000 --summarizer openai:teacher --summarizer-url {model}")
    assert "100%" in run(f"distill compare pairs openai:student --url {model}")
    if not find_spec("peft"):  # with it, tests/training trains a model
        assert "needs the train extra" in run("distill train pairs --base small --out student")
