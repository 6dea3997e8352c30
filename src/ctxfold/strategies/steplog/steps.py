"""Reading a round: each call with its result, and what the model said."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from ctxfold import clients
from ctxfold.entries import Entry, Round
from ctxfold.fold.pairs import pairs_of, unpaired_results
from ctxfold.formats.values import as_object, either, to_json
from ctxfold.messages import Json, Part
from ctxfold.search import RECALL_TOOL
from ctxfold.strategies.steplog import shell
from ctxfold.strategies.steplog.listings import Listed, listed_runs, passages_in
from ctxfold.strategies.steplog.operations import DOCUMENTS, EVERY_FILE, Operation, of_file_tool
from ctxfold.strategies.steplog.outcomes import Result, clipped, read_result, telling_line
from ctxfold.strategies.steplog.printed import DATA_FILE, FILE_ERROR, files_in
from ctxfold.text.names import names_in
from ctxfold.text.patterns import lazy

CALL = 220  # characters
SHORT_RESULT = 160
LAST_LINES = 8
PASSAGES = 50  # of one read; more are a search's hits

_FENCED = lazy(r"(?s)```\w*\n(.*?)\n?```")
_SHELL_TOOL = lazy(r"bash|shell|exec|command|terminal|^sh$|^run$")
_NOT_EDITED = lazy(
    r"(?i)\b(?:not (?:be )?found|not (?:been read|exist|unique|appear)|no changes|\d+ (?:matches|occurrences) of)"
)

# "look" can be had again by asking again, and "run" perhaps not.
Kind = Literal["read", "edit", "look", "run", "recall"]


@dataclass(eq=False)
class Step:
    entry: Entry  # that made the call
    call: Part
    answer: tuple[Entry, Part] | None
    kind: Kind = "run"
    title: str = ""  # the call on one line
    detail: str = ""  # what that leaves out
    result: Result = field(default_factory=lambda: Result(""))
    output: str = ""  # the result without the text of any file
    listed: set[Listed] = field(default_factory=set)  # what its output may hold that could be had again
    printers: str = ""  # those of its command
    operations: list[Operation] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # in the call
    remembered: dict[str, Any] = field(default_factory=dict)

    @property
    def is_in_users_role(self) -> bool:
        return bool(self.answer and self.answer[0].message.role == "user")

    @property
    def is_report(self) -> bool:
        """A subagent's."""
        return clients.tool_key(self.call.name) in clients.REPORTERS

    @property
    def has_prelude(self) -> bool:
        """Whether its output opens with one program's, and goes on with another's."""
        return self.printers.startswith("r") and len(self.printers) > 1

    @property
    def has_listings(self) -> bool:
        """Then an error in its output may be a quotation."""
        return bool(self.listed)

    @property
    def is_short(self) -> bool:
        """Whether its line can hold all its output."""
        return len(self.output) <= SHORT_RESULT and "\n" not in self.output.strip()

    @cached_property
    def passages(self) -> dict[Operation, list[tuple[int | None, list[str]]]]:
        """The lines that each of its reads brought."""
        reads = (each for each in self.operations if each.kind == "read")
        return {each: list(islice(passages_in(each.text, each.start, each.start == 0), PASSAGES)) for each in reads}

    @cached_property
    def runs(self) -> list[tuple[bool, str]]:
        """Its output in runs, each with whether that only lists what files hold."""
        if self.has_listings and self.kind == "run":
            return list(listed_runs(self.output, self.listed))
        return [(self.has_listings and not self.result.has_failed, self.output)]

    def forget(self) -> None:
        self.remembered.clear()
        vars(self).pop("passages", None)

    def outcome(self, shown: str = "") -> str:
        """How it went, beside what is `shown` of its output."""
        if not self.answer:
            return "in the background" if self.call.is_open else "no result"
        result, ref = self.result, self.answer[0].ref
        status = f"exit {result.status}" if result.status else "FAILED" if result.has_failed else ""
        media = "".join(f"[{each.kind} in #{ref}]" for each in self.answer[1].media)
        if self.kind == "recall" or (self.kind == "edit" and not result.has_failed and result.status is None):
            return status or "done"
        lines = result.text.count("\n") + 1
        size = f"{lines} lines in #{ref}" if lines > 1 else f"more in #{ref}"
        if self.is_short:
            told = [self.output.strip(), size if self.output != result.text else "", media]
        else:
            line = self._telling_line
            told = [
                "" if shown and (line[-40:].rstrip("…") in " ".join(shown.split()) or line.endswith("…}")) else line,
                media,
            ]
            told += [] if shown and "[…]" not in shown and self.output == result.text else [size]
        return ": ".join(filter(None, [status, " · ".join(filter(None, told))])) or ("gave:" if shown else "no output")

    @cached_property
    def _telling_line(self) -> str:
        if not self.result.has_failed and (self.kind != "run" or "prose" in self.listed):
            return ""  # any line may be a quotation
        text = "".join(text for is_listing, text in self.runs if not is_listing)
        if self.has_listings and self.result.has_failed:  # then the last command is the one that failed
            text = "\n".join(self.output.split("\n")[-LAST_LINES:])
        return telling_line(self.result._replace(text=text))


def steps_of(round_: Round) -> list[Step]:
    """Its tool calls, a server's own among them, or else the action that a scaffold took from its text."""
    homes = {id(part): entry for entry in round_.entries for part in entry.message.parts}
    pairs = [*pairs_of(round_), *_on_server(round_), *_of_earlier_calls(round_)] or list(_of_scaffold(round_, homes))
    return [_read(Step(homes.get(id(call), round_.entries[0]), call, answer)) for call, answer in pairs]


def said_in(round_: Round, steps: list[Step]) -> str:
    texts = [
        part.text
        for entry in round_.entries
        if entry.message.role == "assistant"
        for part in entry.message.only("text")
    ]
    text = "\n\n".join(texts)
    if any(step.is_in_users_role and step.call.name for step in steps):
        for action in list(_FENCED.finditer(text))[-1:]:
            return text[: action.start()] + text[action.end() :]
    return text


def _on_server(round_: Round) -> Iterator[tuple[Part, tuple[Entry, Part] | None]]:
    parts = [(entry, part) for entry in round_.entries for part in entry.message.parts]
    results = {part.id: (entry, part) for entry, part in parts if part.kind == "server_result"}
    yield from ((part, results.get(part.id)) for _, part in parts if part.kind == "server_call")


def _of_earlier_calls(round_: Round) -> Iterator[tuple[Part, tuple[Entry, Part] | None]]:
    for entry, result in unpaired_results(round_):
        yield (
            Part("call", to_json({"id": result.id}), result.id, result.name or "earlier_call", is_open=True),
            (entry, result),
        )


def _of_scaffold(round_: Round, homes: dict[int, Entry]) -> Iterator[tuple[Part, tuple[Entry, Part] | None]]:
    first = round_.entries[0]
    answers = [
        (entry, part) for entry in round_.entries if entry.message.role == "user" for part in entry.message.only("text")
    ]
    if round_.is_reply and answers:
        blocks = _FENCED.findall(first.message.text)
        call = Part("call", to_json({"command": blocks[-1]}), name="$") if blocks else Part("call", "{}")
        homes[id(call)] = first
        yield call, (answers[0][0], Part("result", "\n".join(part.text for _, part in answers)))


def _read(step: Step) -> Step:
    call, tool, arguments = step.call, clients.tool_key(step.call.name), as_object(step.call.text)
    if step.answer:
        step.result = read_result(step.answer[1].text, step.answer[1].is_error)
    step.output, step.names = step.result.text, names_in(call.readable[:20_000])
    operations, command = of_file_tool(tool, arguments), _command_in(arguments)
    if command and not operations and (call.name == "$" or _SHELL_TOOL.search(tool)):
        _read_command(step, command)
    elif operations:
        _read_file_tool(step, operations, arguments)
    else:
        step.kind = "recall" if call.name.endswith(RECALL_TOOL) else "look" if tool in clients.SEARCHERS else "run"
        step.listed = {"hits"} if step.kind == "look" else set()
        step.title = f"{call.name or 'then came'} {clipped(spelled := _spelled(arguments), CALL)}".rstrip()
        step.detail = spelled if len(spelled) > CALL else ""
    return step


def _command_in(arguments: Json) -> str:
    command = either(arguments, *clients.COMMAND_KEYS)
    if isinstance(command, list):
        words = list(map(str, command))
        return (
            words[2]
            if words[1:2] in (["-lc"], ["-c"]) and words[2:]
            else ("\n" if "commands" in arguments else " ").join(words)
        )
    return command if isinstance(command, str) else ""


def _read_file_tool(step: Step, operations: list[Operation], arguments: Json) -> None:
    is_read = operations[0].kind == "read"
    paths = ", ".join(dict.fromkeys(each.path for each in operations))
    bounds = _spelled({key: arguments[key] for key in clients.RANGE_KEYS if key in arguments}, is_named=True)
    step.kind, step.title = "read" if is_read else "edit", clipped(f"{step.call.name} {paths} {bounds}", CALL)
    text = step.result.text
    # A file may well open with the word "error", but then it goes on.
    if is_read and step.answer and not step.answer[1].is_error and text.count("\n") > 3:
        step.result = step.result._replace(has_failed=False)
    if not is_read and _NOT_EDITED.search(text.partition("\n")[0][:CALL]):
        step.result = step.result._replace(has_failed=True)
    if step.result.has_failed or not step.answer:
        return
    if is_read and DATA_FILE.search(paths):
        step.kind = "look"
    elif not is_read:
        # Some clients answer an edit with the lines around it.
        echo = [Operation("read", operations[0].path, text, start=0)] if text.count("\n") > 2 else []
        step.operations, step.output = [*operations, *echo], ""
    elif not (len(text) <= clients.LONGEST_STUB and clients.STUB.search(text)):
        step.operations, step.output = [operations[0]._replace(text=text)], ""


def _read_command(step: Step, text: str) -> None:
    command, output = shell.parse(text), step.result.text
    if command.ends_in_search and step.result.status == 1 and not FILE_ERROR.search(output):
        step.result = Result(output)
    reads = [each for each in command.operations if each.kind == "read" and not DATA_FILE.search(each.path)]
    writes = [each for each in command.operations if each.kind not in ("read", "run")]
    step.kind = "run" if command.runs else "edit" if writes else "read" if reads and not command.looks else "look"
    step.title = (
        f"{'$' if step.call.name == '$' else step.call.name} {clipped(command.outline.replace(chr(10), ' ⏎ '), CALL)}"
    )
    step.title += _hidden_writes(writes, command.outline)
    may_hold: dict[Listed, object] = {
        "code": command.has_other_source or not all(each.path.endswith(DOCUMENTS) for each in reads),
        "prose": any(each.path.endswith(DOCUMENTS) for each in reads),
        "json": any(each.path.endswith(".json") for each in reads),
        "hits": command.searches,
        "paths": command.lists,
    }
    step.listed = {kind for kind, is_possible in may_hold.items() if is_possible}
    step.printers = command.printers
    step.detail = text if command.scripts or len(command.outline) > CALL else ""
    if not step.answer or clients.REFUSAL.match(output) or step.answer[1].text.startswith("<tool_use_error>"):
        return
    is_doubtful = step.result.has_failed and (not command.runs or bool(FILE_ERROR.search(output[:300])))
    is_doubtful |= bool(writes) and 'File "<stdin>"' in output
    brought, step.output = files_in(output, command, reads, is_doubtful)
    place = command.operations.index(reads[0]) if reads else 0
    for each in (*command.operations[:place], *brought, *command.operations[place:]):
        if is_doubtful and each.kind not in ("read", "run"):
            step.operations.append(Operation("change", each.path))
        elif each.kind != "read" or each.text:
            step.operations.append(each)


def _hidden_writes(writes: list[Operation], outline: str) -> str:
    """A line leaves out a script's text, and with it the files that the script changes."""
    hidden = [each for each in writes if each.path != EVERY_FILE and each.path.rpartition("/")[2] not in outline]
    paths = dict.fromkeys(each.path for each in writes if each.kind in ("edit", "change") or each in hidden)
    verb = "may change" if any(each.kind == "change" for each in hidden) else "changes"
    return f" ({verb} {clipped(', '.join(paths))})" if hidden else ""


def _spelled(arguments: Json, is_named: bool = False) -> str:
    given = {key: value for key, value in arguments.items() if key not in clients.IDLE_KEYS or len(arguments) == 1}
    texts = {key: value if isinstance(value, str) else to_json(value) for key, value in given.items()}
    if len(texts) == 1 and not is_named:
        return texts.popitem()[1]
    # The short ones first, so that a long one does not hide them.
    return " ".join(f"{key}={text}" for key, text in sorted(texts.items(), key=lambda pair: len(pair[1]) > 60))
