"""What a shell command does, as far as its text tells."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from ctxfold.strategies.steplog.operations import EVERY_FILE, Operation, of_patch
from ctxfold.strategies.steplog.scripts import replacements_in, written_by
from ctxfold.text.patterns import lazy

_HERE = lazy(r"(?<!<)<<-? ?(['\"]?)(\w{1,40})\1")
_TOKEN = lazy(r"""#.*|\d?>>?(?:&\d)?|&&|\|\||<<-?|[;|&<\n]|(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"\\;&|<>])++""")
_PATH = lazy(r"[\w./@~+-]{1,300}")
_PRINTS_SOURCE = lazy(r"getsource\(| --diff\b")
_STOPS_EARLY = lazy(r"\bset -|\bexit\b")
_PRINT = lazy(r"[\d/].*p")  # one of sed's commands
_LINES = lazy(r"(\d{1,9})(?:,(?:(\d{1,9})|[\d$+]+))?p")

_SILENT = frozenset({"cd", "mkdir", "export", "set", "chmod", "touch", "source", "true", "sleep", "for", "done", "fi"})
_PRINTERS = {"cat": "c", "head": "h", "tail": "h", "nl": "p", "sed": "p", "bat": "p"}
_PAGERS = frozenset(_PRINTERS)
_SEARCHERS = frozenset({"grep", "egrep", "rg"})
_LISTERS = frozenset({"ls", "find", "fd", "tree", "wc"})
_LOOKERS = _SEARCHERS | _LISTERS | {"pwd", "which", "echo", "awk", "diff"}
_GIT_LOOKS = frozenset({"status", "log", "diff", "show", "grep", "blame", "branch", "ls-files"})
_GIT_CHANGES = frozenset(
    {"checkout", "restore", "stash", "reset", "apply", "merge", "rebase", "pull", "switch", "revert"}
)


class Command(NamedTuple):
    outline: str  # without the bodies of its here-documents
    operations: list[Operation]
    looks: int  # so many of its parts search or list
    runs: int  # and so many do anything else that may print
    scripts: list[str]  # here-documents that are not files
    has_other_source: bool  # it may print the text of files that are not among its reads
    searches: bool  # it may print the hits of a search
    lists: bool  # or the names of files
    printers: str  # a letter for each part that may print: c(at), h(ead) or tail, another p(ager), l(ook), r(un)
    ends_in_search: bool  # then a status of 1 says only that it found nothing


def parse(text: str) -> Command:
    outline, bodies = _without_bodies(text)
    operations: list[Operation] = []
    folder, looks, runs, scripts = "", 0, 0, []
    has_other_source, printers = bool(_PRINTS_SOURCE.search(text)), ""
    searches = lists = is_in_loop = ends_in_search = False
    for joint, stages in _pipelines(outline):
        words, targets, is_appending = _redirected(stages[0])
        is_in_loop = words[:1] == ["do"] or (is_in_loop and words[:1] != ["done"])
        words = words[1:] if words[:1] in (["do"], ["then"], ["else"]) else words
        body = bodies.pop(0) if bodies and any(word.startswith("<<") for word in stages[0]) else None
        for stage in stages[1:]:
            rest, more, _ = _redirected(stage)
            targets += more + (_files(rest[1:]) if rest[:1] == ["tee"] else [])
        program = posixpath.basename(words[0]) if words else ""
        found = list(_operations(program, words[1:], targets, is_appending, body, stages[1:]))
        found += [each._replace(start=None, length=None) for each in found if is_in_loop and each.kind == "read"]
        operations += [each._replace(path=_joined(folder, each.path)) for each in found]
        has_other_source |= not (found or targets) and _may_print_source(program, words[1:])
        has_unknown_files = program == "cat" and not targets and any(map(_is_unknown_file, words[1:]))
        has_other_source |= has_unknown_files
        searches |= program in _SEARCHERS or words[:2] == ["git", "grep"]
        lists |= program in _LISTERS
        is_look = program in _LOOKERS or (program == "git" and not _GIT_LOOKS.isdisjoint(words[1:3]))
        printer = "p" if has_unknown_files else _PRINTERS.get(program, "l" if is_look else "r")
        printers += "" if program in _SILENT or targets else printer
        ends_in_search = joint not in ("&&", "||") and _prints_hits(stages[-1])
        if program == "cd" and words[1:]:
            folder = _joined(folder, words[1])
        elif is_look:
            looks += 1
        elif program in _PAGERS:
            looks += not found
        elif program not in _SILENT and not (body and found and found[0].kind in ("write", "edit")):
            runs += 1
            scripts += [body] if body else []
    ends_in_search &= not _STOPS_EARLY.search(outline)
    return Command(
        outline, operations, looks, runs, scripts, has_other_source, searches, lists, printers, ends_in_search
    )


def _prints_hits(words: list[str]) -> bool:
    """A quiet search answers by its status alone."""
    return not _SEARCHERS.isdisjoint(words[:1]) and "q" not in _letters(words) and "--quiet" not in words


def _letters(words: list[str]) -> str:
    return "".join(word for word in words if word.startswith("-") and not word.startswith("--"))


def _may_print_source(program: str, words: list[str]) -> bool:
    options = _letters(words)
    if program in _SEARCHERS:  # numbered hits are told apart by their form
        return "n" not in options and not set("ABC").isdisjoint(options)
    return (
        program in _PAGERS
        or program in ("awk", "diff")
        or (program == "git" and not {"show", "diff"}.isdisjoint(words[:2]))
    )


def _without_bodies(text: str) -> tuple[str, list[str]]:
    outline, bodies, lines = [], [], iter(text.split("\n"))
    for line in lines:
        outline.append(line)
        for _, end in _HERE.findall(line):
            body = []
            while (inner := next(lines, end)).strip() != end:
                body.append(inner)
            bodies.append("\n".join(body))
    return "\n".join(outline), bodies


def _pipelines(outline: str) -> Iterator[tuple[str, list[list[str]]]]:
    """Each with the token that joins it to the one before."""
    joint, stages = "", [list[str]()]
    for token in [*_TOKEN.findall(outline.replace("\\\n", " ")), ";"]:
        if token in (";", "&&", "||", "&", "\n"):
            if stages[0]:
                yield joint, stages
                joint = token
            stages = [[]]
        elif token == "|":
            stages.append([])
        elif not token.startswith("#"):
            stages[-1].append(token)


def _redirected(tokens: list[str]) -> tuple[list[str], list[str], bool]:
    """A command's words, the files that its output goes to, and whether it is added to them."""
    words, targets, rest = list[str](), [], iter(tokens)
    for token in rest:
        if token in (">", ">>", "1>"):
            targets.append(next(rest, "").strip("'\""))
        elif token in ("2>", "2>>", "<", "<<", "<<-"):
            next(rest, "")
        elif not token.lstrip("12").startswith(">&") and (words or "=" not in token):
            words.append(token.strip("'\""))
    return words, [target for target in targets if not target.startswith("/dev/")], ">>" in tokens


def _operations(
    program: str, words: list[str], targets: list[str], is_appending: bool, body: str | None, filters: list[list[str]]
) -> Iterator[Operation]:
    if program == "tee":
        targets, is_appending = targets + _files(words), "-a" in words
    if body is not None and program in ("cat", "tee") and targets:
        yield Operation("append" if is_appending else "write", targets[0], body)
        return
    if program == "apply_patch":
        yield from of_patch(body or "\n".join(words))
        return
    if program == "rm":
        yield from (Operation("delete", word) for word in words if _has_file_name(word) and "*" not in word)
        return
    if body and program.startswith("python") and not targets and (edits := replacements_in(body)):
        yield from edits
        return
    yield from (Operation("change", path) for path in [*targets, *_changed(program, words, body)])
    is_in_place = program == "sed" and "-n" not in words
    if program in _PAGERS and not (targets or is_in_place) and all(each[:1] and each[0] in _PAGERS for each in filters):
        is_whole = program in ("cat", "nl", "bat") and not filters
        scripts = [
            word.strip("'\"") for stage in ([program, *words], *filters) if stage[0] == "sed" for word in stage[1:]
        ]
        prints = [each.strip() for script in scripts for each in script.split(";") if _PRINT.fullmatch(each.strip())]
        for path in _files(words):
            for each in prints or [""]:
                lines = _LINES.fullmatch(each)
                start = int(lines[1]) if lines else 1 if is_whole or program == "head" else None
                length = int(lines[2]) + 1 - int(lines[1]) if lines and lines[2] and len(filters) < 2 else None
                yield Operation("read", path, start=start, is_whole=is_whole, length=length)
    elif program not in _LOOKERS | _PAGERS | _SILENT:
        yield from (Operation("run", path) for path in _files(words)[:2])


def _changed(program: str, words: list[str], body: str | None) -> list[str]:
    if program == "git" and not _GIT_CHANGES.isdisjoint(words[:1]) and "-b" not in words:
        return _files(words[1:]) or [EVERY_FILE]
    if program == "patch":
        return [EVERY_FILE]
    if program in ("sed", "perl") and any(word.startswith(("-i", "-pi", "--in-place")) for word in words):
        return [word for word in _files(words) if not word.startswith("s/")]
    if program == "mv" or not {"-w", "--write", "--fix"}.isdisjoint(words):
        return [] if program in _LOOKERS else _files(words)
    return _files(words)[-1:] if program == "cp" else written_by(body or " ".join(words))


def _files(words: list[str]) -> list[str]:
    """The words that look like the name of a file, and not like an option, a number or a script for sed."""
    return [
        word
        for word in words
        if _PATH.fullmatch(word) and word[0] != "-" and not word.endswith("/p") and _has_file_name(word)
    ]


def _is_unknown_file(word: str) -> bool:
    """Such as a pattern, a variable, or a name with no ending."""
    return not (word.startswith("-") or _files([word]))


def _has_file_name(path: str) -> bool:
    name = posixpath.basename(path)
    return ("." in name.rstrip(".") and not name.replace(".", "").isdigit()) or name.endswith("file")


def _joined(folder: str, path: str) -> str:
    return path if path == EVERY_FILE else posixpath.normpath(posixpath.join(folder, path))
