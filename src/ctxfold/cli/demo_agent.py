"""The demo's agent: a fixed script where a model would be, with real tools over Python's standard library."""

from __future__ import annotations

import json
import re
import sysconfig
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json, Tool

LIBRARY = Path(sysconfig.get_path("stdlib"))
MODULES = (
    *("json/decoder.py", "subprocess.py", "configparser.py", "argparse.py", "shutil.py", "tarfile.py", "smtplib.py"),
    *("http/client.py", "ipaddress.py", "statistics.py", "ftplib.py", "graphlib.py", "netrc.py", "getopt.py"),
    *("plistlib.py", "mailbox.py", "gzip.py", "wave.py", "dataclasses.py", "poplib.py"),
)
SYSTEM = "You are a careful code reviewer. Read the source before you answer."
TASK = f"How do these modules report errors? For each, find an exception and where it is raised: {', '.join(MODULES)}"
PAGE = 120


def read(path: str, line: int) -> str:
    """Read a page of a file, from a line on."""
    return "\n".join(f"{number}: {text}" for number, text in _numbered(path)[line - 1 : line - 1 + PAGE])


def search(path: str, pattern: str) -> str:
    """List the lines of a file that match a regular expression."""
    return "\n".join(f"{number}: {text}" for number, text in _numbered(path) if re.search(pattern, text)) or "No match."


def _tool(function: Callable[..., str], **types: str) -> Tool:
    properties = {name: {"type": kind} for name, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return Tool(function.__name__, function.__doc__ or "", schema)


TOOLS = [_tool(read, path="string", line="integer"), _tool(search, path="string", pattern="string")]


class _Step(NamedTuple):
    words: str
    tool: Callable[..., str]
    arguments: dict[str, Any]


def histories() -> Iterator[list[Json]]:
    """The whole history at each moment when an agent would call its model."""
    history: list[Json] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": TASK}]
    script = _script()
    step = next(script)
    while True:
        yield history
        result, call_id = step.tool(**step.arguments), f"call_{len(history)}"
        function = {"name": step.tool.__name__, "arguments": json.dumps(step.arguments)}
        calls = [{"id": call_id, "type": "function", "function": function}]
        history = [
            *history,
            {"role": "assistant", "content": step.words, "tool_calls": calls},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ]
        try:
            step = script.send(result)
        except StopIteration:
            yield history
            return


def _script() -> Generator[_Step, str, None]:
    """Each step is sent its tool's result, and the next one is made from that."""
    finding = ""
    for path in MODULES:
        pattern = r"^class \w+\(.*(Error|Exception)\)"
        classes = yield _Step(f"{finding}Next is {path}.", search, {"path": path, "pattern": pattern})
        defined = {name: int(line) for line, name in re.findall(r"(?m)^(\d+): class (\w+)", classes)}
        yield _Step("I will read the definitions.", read, {"path": path, "line": min(defined.values(), default=1)})

        raises = yield _Step("Where are they raised?", search, {"path": path, "pattern": r"^\s*raise \w"})
        raised = [(name, int(line)) for line, name in re.findall(r"(?m)^(\d+): +raise (\w+)", raises)]
        name, line = next((place for place in raised if place[0] in defined), raised[0] if raised else ("nothing", 1))
        yield _Step("I will check that in context.", read, {"path": path, "line": max(1, line - PAGE // 2)})
        finding = f"Found it: {path} raises {name} at line {line}. "


def _numbered(path: str) -> list[tuple[int, str]]:
    try:
        return list(enumerate((LIBRARY / path).read_text(encoding="utf-8").split("\n"), 1))
    except OSError as error:
        raise CtxfoldError(f"The demo reads Python's own source, but this Python has no {LIBRARY / path}.") from error
