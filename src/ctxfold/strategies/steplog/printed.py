"""Which part of a command's output is the text of which file."""

from __future__ import annotations

from itertools import accumulate

from ctxfold.strategies.steplog.listings import parted, with_gaps
from ctxfold.strategies.steplog.operations import Operation
from ctxfold.strategies.steplog.shell import Command
from ctxfold.text.patterns import lazy

DATA_FILE = lazy(r"\.(?:log|out|err|[ct]sv|jsonl)$")  # read for its errors and rows, as any output is
FILE_ERROR = lazy(r"(?:No such file or directory|Permission denied|cannot overwrite|Read-only file system)")

_HEADER = lazy(r"(?m)^==> (.{1,300}) <==\n")
_TITLE = lazy(r"(?m)^(?=# \S)")
_CHANGES_FOLDER = lazy(r"\bcd ")
# Orders of a command's printers.
_ENDS_IN_ONE_HEAD = lazy(r"[^h]*h")
_CATS_FIRST = lazy(r"([lr]*)c+(.?)[^c]*")


def files_in(output: str, command: Command, reads: list[Operation], is_doubtful: bool) -> tuple[list[Operation], str]:
    """The reads with their texts, and what is left of the output."""
    first, *pieces = _HEADER.split(output) if "==> " in output and "h" in command.printers else [output]
    if any(map(DATA_FILE.search, pieces[::2])):
        first, pieces = output, []
    paths = pieces[::2]
    if paths and _CHANGES_FOLDER.search(command.outline):
        paths = [_path_among(reads, header) for header in paths]
    titled, first = _titled(first, command, [each for each in reads if each.path not in paths], bool(pieces))
    headed, others = _headed(pieces, paths, command)
    if titled or headed:
        return titled + headed, with_gaps([first, *others])
    if not reads or is_doubtful or pieces or command.has_other_source:
        return [], output
    source, rest = parted(output) if command.runs or command.looks or FILE_ERROR.search(output) else (output, "")
    return _shared_out(reads, source, is_all=not rest) if source else [], rest


def _titled(text: str, command: Command, reads: list[Operation], has_headers: bool) -> tuple[list[Operation], str]:
    """Markdown files that each open with their only title. Another command's output may run on from the last."""
    order = _CATS_FIRST.fullmatch(command.printers)
    if not (order and reads and all(each.is_whole and each.path.endswith(".md") for each in reads)):
        return [], text
    before, *bodies = _TITLE.split(text)
    if len(bodies) != len(reads) or (before and not order[1]) or any(body.count("```") % 2 for body in bodies):
        return [], text
    unsure = [] if order[2] == "h" * has_headers else [bodies.pop()]
    documents = [each._replace(text=body.rstrip("\n")) for each, body in zip(reads, bodies, strict=False)]
    return documents, with_gaps([before, *unsure]) if documents else text


def _path_among(reads: list[Operation], header: str) -> str:
    """A header does not give the folder that the command went to. Nothing if the command does not name the file."""
    return next((each.path for each in reads if f"/{each.path}".endswith(f"/{header.removeprefix('./')}")), "")


def _headed(pieces: list[str], paths: list[str], command: Command) -> tuple[list[Operation], list[str]]:
    """The files that `head` and `tail` print under their names, and all else.

    Another command's output may follow the last file of each, so that one counts only if none does.
    """
    files, others, start = [], [], 1 if "+1 " in command.outline else None
    ends_in_a_file = bool(_ENDS_IN_ONE_HEAD.fullmatch(command.printers))
    for at, (header, body, path) in enumerate(zip(pieces[::2], pieces[1::2], paths, strict=True), 1):
        if path and (ends_in_a_file or (body.endswith("\n\n") and at < len(paths))):
            files.append(Operation("read", path, body.rstrip("\n"), start=start, is_whole=bool(start)))
        else:
            others.append(f"==> {header} <==\n{body}")
    return files, others


def _shared_out(reads: list[Operation], source: str, is_all: bool) -> list[Operation]:
    """Each read with its part of the source, if the lengths show where one ends. Only a file's last may be short."""
    lines, lengths = source.split("\n"), [each.length or 0 for each in reads]
    paths, starts = dict.fromkeys(each.path for each in reads), [each.start or 0 for each in reads]
    is_in_order = len(paths) == 1 and starts == sorted(starts) and all(lengths[:-1])
    if is_all and (is_in_order or (all(lengths) and sum(lengths) == len(lines))):
        firsts = [0, *accumulate(lengths[:-1])]
        parts = ["\n".join(lines[first:end]) for first, end in zip(firsts, [*firsts[1:], None], strict=True)]
        return [each._replace(text=part) for each, part in zip(reads, parts, strict=True) if part]
    is_whole = len(paths) == len(reads) and reads[0].is_whole
    return [Operation("read", " + ".join(paths), source, is_whole=is_whole, is_run_together=len(reads) > 1)]
