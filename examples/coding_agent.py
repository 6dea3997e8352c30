"""A coding agent with a pinned rule, a table of subtasks, and prompt modules that follow the phase of the work."""

import json
from pathlib import Path

from agent import MODEL, Agent, calls, says

from ctxfold import Context

PACKAGE = Path(json.__file__).parent
FILES = {file.name: file.read_text(encoding="utf-8").splitlines() for file in sorted(PACKAGE.glob("*.py"))}
PAGE = 60


def read(file: str, line: str):
    """Read 60 lines of a file of the json package: __init__.py, decoder.py, encoder.py, scanner.py or tool.py."""
    first = int(line)
    return "\n".join(
        f"{number}: {text}" for number, text in enumerate(FILES[file][first - 1 : first - 1 + PAGE], first)
    )


def survey(task, file):
    yield calls("ctxfold_tasks", action="set", id=task, status="running")
    yield from (calls("read", file=file, line=str(line)) for line in range(1, len(FILES[file]), PAGE))
    yield calls("ctxfold_tasks", action="set", id=task, status="done", output=file)


SCRIPT = [
    *survey("decoder", "decoder.py"),
    calls("ctxfold_anchors", action="decision", text="The change belongs in JSONObject and JSONArray."),
    *survey("encoder", "encoder.py"),
    says("I have read both. Only the decoder needs to change."),
    *survey("plan", "scanner.py"),
    says("Plan: add an allow_trailing_comma keyword, off by default, and check it in JSONObject and JSONArray."),
]

ctx = Context(MODEL, budget=6_000, store=":memory:", preset="coding")
ctx.pin("Never change the behaviour of an existing call.")
ctx.modules.add("reading", "Read a file to its end before you judge it.", phases=["survey"])
ctx.modules.add("style", "New options are keyword-only, and off by default.", phases=["design"])
ctx.tasks.add("decoder", "Read the decoder")
ctx.tasks.add("encoder", "Read the encoder")
ctx.tasks.add("plan", "Plan the change", depends_on=["decoder", "encoder"])

agent = Agent(
    ctx,
    "You maintain Python's json package. Keep the task table current.",
    [read],
    SCRIPT,
    ("recall", "anchors", "tasks"),
)
ctx.modules.phase("survey")
print(agent.ask("We want to accept trailing commas. Read the decoder and the encoder first."))
print(f"\nReady to start: {[task.id for task in ctx.tasks.ready()]}\n")
ctx.modules.phase("design")
print(agent.ask("Now plan the change."))
print(f"\n{ctx.tasks}\n\n{ctx.report}")
