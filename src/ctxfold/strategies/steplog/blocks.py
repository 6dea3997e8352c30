"""Cutting a text into the blocks that a log keeps or leaves whole: records, rows, passages and paragraphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import Any, Literal, NamedTuple

from ctxfold.formats.values import keyed_leaves, parsed, to_json
from ctxfold.messages import Json
from ctxfold.strategies.steplog.outcomes import VERDICT
from ctxfold.text.patterns import lazy
from ctxfold.text.sentences import cut_passages, cut_sentences
from ctxfold.text.severity import ERROR, WARNING, severities

RECORD = 600  # characters
DEEPEST = 8  # levels of JSON that are taken apart
ROWS, LINES, LISTED_LINES = 4, 6, 25
MOST_IDS = 16
LONGEST_LINE = 400
SHORTEST_PASSAGE = 60  # bytes

Kind = Literal["lead", "record", "row", "figures", "error", "verdict", "value", "passage", "lines", "frames", "listing"]

_BARE = lazy(r"(?!(?:true|false|null|-?[\d.]+)$)[^\s\"{}\[\](),:][^\n\"{}\[\](),]*+(?<![\s:])")
_ID = lazy(r"(?=.*\d)(?![\d.]+$)[\w#./-]{5,60}|[A-Z]{6}")
_ITEM = lazy(r"(?:[-*] |\d{1,3}[.)] )\S")
_HEADING = lazy(r"#{1,6} |\*\*[^*\n]{1,80}\*\*:?\s*$")
_BANNER = lazy(r"([=-]{2,}+)>? \S.*\1$")
_PASSED = lazy(r"\s*+(?:[✔✓√] |--- PASS: |duration_ms: )")  # one test, whose time is no measurement
_COLUMNS, _COMMAS = lazy(r" *\| *|\t| {2,}"), lazy(r",(?! )")
_BY_COMMAS = 1_000  # added to such a row's width, so that it matches no other kind
_RULE = lazy(r"[-+|:= ]{3,}$")
_MEASURE = lazy(r"\d ?(?:[mµn]s|[KMG]i?B|%|\w{1,4}/s)(?![A-Za-z\]])|\d\.\d+ s\b")
NEW_ID = lazy(r"(?a)\b[A-Z]{2,10}(?:-\d{2,}|\d{6,})\b|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b|https?://")
_DEPENDENT = lazy(r"(?i)\s*(?:(?:it|its|this|these|they|he|she|that|however|but)\b|[其该此这它他她但])")
_FRAME = lazy(r'Traceback \(|\s+File ".*", line \d|\s+at \S.*(?::\d+|\))\s*$|\S+:\d+: in \S+$|goroutine \d+ \[')
_EXCEPTION = lazy(r"[\w.]+(?:: |$)")
_SENTENCE_MARKS = tuple("。！？!?")  # Chinese puts no space after a comma, so its prose can look like rows
_SENTENCE_END = lazy(r"[a-z)\]”\"][.!?] +[A-Z]|[。！？]")


class Block(NamedTuple):
    text: str  # with the white space that follows it
    kind: Kind
    lead: int | None = None  # the block without which it makes no sense


def blocks_of(runs: Iterable[tuple[bool, str]]) -> list[Block]:
    """From the runs of an output, each with whether it is a listing. A few lines of one are of no use."""
    blocks: list[Block] = []
    for is_listing, text in runs:
        if is_listing:
            lines = [piece for line in text.splitlines(keepends=True) for piece in cut_passages(line, LONGEST_LINE)]
            length = ceil(len(lines) / max(len(lines) // LISTED_LINES, 1)) or 1
            blocks += [Block("".join(lines[at : at + length]), "listing") for at in range(0, len(lines), length)]
        else:
            _add_text(blocks, text, None)
    return blocks


def paragraphs_of(text: str) -> list[Block]:
    """A list or a piece of code stays with the words that lead up to it, and a paragraph needs its heading."""
    blocks: list[Block] = []
    heading, open_text = None, ""
    for piece in text.strip().split("\n\n"):
        open_text += f"{piece}\n\n"
        if open_text.count("```") % 2 or piece.rstrip("* \n").endswith((":", "：")):
            continue
        if _HEADING.match(open_text) and open_text.strip().count("\n") == 0:
            heading = len(blocks)
            blocks.append(Block(open_text, "lead"))
        else:
            blocks.append(Block(open_text, "passage", None if _HEADING.match(open_text) else heading))
        open_text = ""
    return [*blocks, Block(open_text, "passage", heading)] if open_text.strip() else blocks


def ids_by_field(text: str) -> str:
    """The ids that a JSON text holds, each under the name of its field."""
    fields: dict[str, dict[str, None]] = {}
    for field, value in keyed_leaves(parsed(text) if text.startswith(("{", "[")) else None):
        if field and isinstance(value, str) and _ID.fullmatch(value):
            fields.setdefault(field, {})[value] = None
    told = [f"{field} {', '.join(ids)}" for field, ids in fields.items() if len(ids) <= MOST_IDS]
    return "; ".join(told[:MOST_IDS])


def _add_text(blocks: list[Block], text: str, lead: int | None) -> None:
    value = parsed(text) if text.lstrip().startswith(("{", "[")) else None
    if isinstance(value, dict | list) and _depth(value) <= 3 * DEEPEST:
        _add_json(blocks, value, "", lead, 0)
    elif len(_SENTENCE_END.findall(text[:3_000])) * 250 > len(text[:3_000]) > 50 * text.count("\n", 0, 3_000):
        _add_prose(blocks, text, lead)
    else:
        _add_lines(blocks, text, lead)


def _add_json(blocks: list[Block], value: Any, path: str, lead: int | None, depth: int) -> None:
    label = f"{path}: " if path else ""
    if len(whole := spelled(value)) <= RECORD or depth > DEEPEST:
        blocks.append(Block(f"{label}{whole[: 2 * RECORD]}{'…' * (len(whole) > 2 * RECORD)}\n", "record", lead))
    elif isinstance(value, dict):
        large = {key: each for key, each in value.items() if len(spelled(each)) > RECORD // 3}
        fields = [f"{spelled(key)}: {spelled(each)}" for key, each in value.items() if key not in large]
        for group in _groups(fields):
            blocks.append(Block(f"{label}{{{', '.join(group)}, …}}\n", "record", lead))
            lead = len(blocks) - 1 if group[0] is fields[0] else lead  # the first fields say what it is
        for key, each in large.items():
            _add_json(blocks, each, f"{path}.{key}" if path else str(key), lead, depth + 1)
    elif isinstance(value, list) and (table := _table(value)) and max(map(len, table)) <= RECORD:
        blocks.append(Block(f"{label}{len(value)} records of {table[0]}\n", "lead", lead))
        header = len(blocks) - 1
        blocks += [Block(f"{row}\n", "record", header) for row in table[1:]]
    elif isinstance(value, list):
        for index, each in enumerate(value):
            _add_json(blocks, each, f"{path}[{index}]", lead, depth + 1)
    else:
        blocks.append(Block(f"{path}:\n", "lead", lead))
        _add_text(blocks, f"{value}\n", len(blocks) - 1)


def spelled(value: Any) -> str:
    """JSON without the quotes that it can do without, and with records that are alike as rows."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spelled(key)}: {spelled(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        table = _table(value)
        return f"[{table[0]}: {', '.join(table[1:])}]" if table else f"[{', '.join(map(spelled, value))}]"
    return value if isinstance(value, str) and _BARE.fullmatch(value) else to_json(value)


def _table(records: list[Any]) -> list[str]:
    """A header and rows, if all the records have the same fields."""
    rows = [_flat(each) for each in records if isinstance(each, dict)]
    if len(rows) != len(records) or len(rows) < 2 or not rows[0] or any(list(row) != list(rows[0]) for row in rows):
        return []
    return [f"({', '.join(map(spelled, cells))})" for cells in (rows[0], *(row.values() for row in rows))]


def _flat(record: Json) -> Json:
    nested = ((key, each if isinstance(each, dict) and each else {"": each}) for key, each in record.items())
    return {f"{key}.{inner}" if inner else key: cell for key, each in nested for inner, cell in each.items()}


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [
        each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
    ]:
        level, depth = [child for children in level for child in children], depth + 1
    return depth


def _groups(fields: Sequence[str]) -> Iterator[list[str]]:
    group: list[str] = []
    for text in fields:
        if group and sum(map(len, group)) + len(text) > RECORD // 2:
            yield group
            group = []
        group.append(text)
    if group:
        yield group


def _add_prose(blocks: list[Block], text: str, lead: int | None) -> None:
    heading, open_text = lead, ""
    for sentence in cut_sentences(text):
        if not open_text and _HEADING.match(sentence):
            heading = len(blocks)
            blocks.append(Block(sentence, "lead", lead))
            continue
        open_text += sentence
        if open_text.endswith("\n") or len(open_text.encode(errors="replace")) >= SHORTEST_PASSAGE:
            follows = blocks and (_DEPENDENT.match(open_text) or blocks[-1].text.rstrip().endswith((":", "：")))
            for piece in cut_passages(open_text, LONGEST_LINE):
                blocks.append(Block(piece, "passage", len(blocks) - 1 if follows else heading))
            open_text = ""
    blocks += [Block(open_text, "passage", heading)] if open_text.strip() else []


def _add_lines(blocks: list[Block], text: str, lead: int | None) -> None:
    lines = [piece for line in text.splitlines(keepends=True) for piece in cut_passages(line, LONGEST_LINE)]
    trouble, widths = severities(lines), list(map(_width, lines))
    at, lead_in = 0, lead
    while at < len(lines):
        if rows := _rows_at(lines, widths, at):
            body = at + 1 + bool(_RULE.match(lines[at + 1]))
            header = len(blocks)
            blocks.append(Block("".join(lines[at:body]), "figures" if _MEASURE.search(lines[at]) else "row", lead))
            for first in range(body, at + rows, ROWS):
                last = min(first + ROWS, at + rows)
                is_grave = any(trouble.get(n, 0) >= ERROR for n in range(first, last))
                kind: Kind = "error" if is_grave else "figures" if _MEASURE.search(lines[first]) else "row"
                blocks.append(Block("".join(lines[first:last]), kind, header))
            at += rows
            continue
        kind, end = _kind_of(lines[at], trouble.get(at, 0)), at + 1
        kind = "error" if blocks and blocks[-1].kind == "frames" and _EXCEPTION.match(lines[at]) else kind
        if _FRAME.match(lines[at]):
            while end < len(lines) and (lines[end].startswith(("  ", "\t")) or _FRAME.match(lines[end])):
                end += 1
            blocks.append(Block("".join(lines[at:end]), "frames", lead))
            at = end
            continue
        if _ITEM.match(lines[at]) and lines[end : end + 1] and lines[end].startswith(" "):
            # The first lines of a list's item say what it is, and the rest need them.
            blocks.append(Block("".join(lines[at : end + 1]), "error" if kind == "error" else "record", lead))
            lead_in, at = len(blocks) - 1, end + 1
            continue
        if kind == "lead":
            lead_in = len(blocks)
        while kind == "lines" and end < min(at + 2 * LINES, len(lines)) and lines[end - 1].strip():
            if end >= at + LINES and not lines[end].startswith(" "):  # an indented list may run on
                break
            if _kind_of(lines[end], trouble.get(end, 0)) != "lines" or _rows_at(lines, widths, end):
                break
            if _FRAME.match(lines[end]) or (_ITEM.match(lines[end]) and lines[end - 1].startswith(" ")):
                break
            end += 1
        while end < len(lines) and not lines[end].strip():
            end += 1
        blocks.append(Block("".join(lines[at:end]), kind, lead if kind in ("lead", "verdict") else lead_in))
        if kind != "lead" and (not lines[end - 1].strip() or kind == "error"):
            lead_in = lead
        elif kind == "lines" and lead_in == lead and at and not lines[at - 1].strip():
            lead_in = len(blocks) - 1  # a paragraph's first lines say what its figures are about
        at = end


def _width(line: str) -> int:
    """The breaks between its columns."""
    commas = len(_COMMAS.findall(line))
    return len(_COLUMNS.findall(line.strip())) or (commas and _BY_COMMAS + commas)


def _kind_of(line: str, severity: int) -> Kind:
    if line.rstrip().endswith((":", "：")) and not line[0].isspace() and len(line) < 100:
        return "lead"
    if _PASSED.match(line):
        return "lines"
    if severity >= ERROR:
        return "error"
    if _BANNER.match(line) and not VERDICT.search(line):
        return "lead"
    if severity != WARNING and NEW_ID.search(line):
        return "value"
    return "verdict" if VERDICT.search(line) else "figures" if _MEASURE.search(line) else "lines"


def _rows_at(lines: Sequence[str], widths: Sequence[int], at: int) -> int:
    """The lines of a table that begins here, if one does. Its header may lack the column of an index."""
    if at + 3 >= len(lines) or not widths[at] or lines[at].rstrip().endswith(_SENTENCE_MARKS):
        return 0
    first = at + 1 + bool(_RULE.match(lines[at + 1]))
    width, end = widths[first], first
    if width - widths[at] not in (0, 1):
        return 0
    while end < len(lines) and widths[end] and abs(widths[end] - width) <= (end > first + 1):
        end += 1
    return end - at if end - first >= 3 else 0
