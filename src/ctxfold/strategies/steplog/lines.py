"""A step's line in the log, and the pieces of its output that could go under it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ctxfold.fold.draft import Gap
from ctxfold.strategies.steplog import worth
from ctxfold.strategies.steplog.blocks import NEW_ID, Block, blocks_of, ids_by_field, paragraphs_of
from ctxfold.strategies.steplog.choice import Item
from ctxfold.strategies.steplog.listings import FILE_TEXT
from ctxfold.strategies.steplog.outcomes import TALLY
from ctxfold.strategies.steplog.steps import Step
from ctxfold.text.names import names_in
from ctxfold.text.patterns import lazy

GAP_MARK = 2  # tokens
MOST_BLOCKS = 400  # of one output, half from each end
LONGEST_QUERY = OWN_OUTPUT = 600  # characters

_USAGE = lazy(r"(?i)\s*(?:usage|用法|使用方法) ?[:：]")
_EXAMPLE = lazy(r"(?m)^ +(\S{3,}) ")
_LASTING = ("value", "figures", "row", "record")  # worth as much at the end of a run as when they came


class Scene(NamedTuple):
    """Where a round stands in the run."""

    age: int  # in rounds
    emphasis: float
    is_finished: bool  # a later request has come
    leftovers: float  # a factor for what was only a means to its request
    query: tuple[str, str, str]  # what the agent was after: the request, the step before, and what it said


class Sized(NamedTuple):
    block: Block
    tokens: int
    names: set[str]
    rate: float


@dataclass
class Line:
    """A step, or several alike in a row."""

    steps: list[Step]
    item: Item
    said: list[Item] = field(default_factory=list)
    detail: Item | None = None
    index: Item | None = None  # the ids in a result that is JSON
    body: list[Item] = field(default_factory=list)
    new_ids: dict[str, float] = field(default_factory=dict)  # with their worth, wherever they are shown
    repeated_at: str = ""


def index_of(step: Step, scene: Scene, line: Line, gap: Gap) -> Item | None:
    if "index" not in step.remembered:
        text = ids_by_field(step.output)
        step.remembered["index"] = text, gap.count(text) + 3, names_in(text)
    text, tokens, names = step.remembered["index"]
    each = worth.SEEN_NAME["index"] * scene.emphasis * worth.fading(scene.age, "name", 0.15)
    return Item(text, tokens, 0, line.item, names, each) if text else None


def body_of(step: Step, scene: Scene, line: Line, gap: Gap) -> list[Item]:
    is_unique = step.kind == "run"
    if step.has_listings and not (is_unique or scene.leftovers):
        return []
    if "blocks" not in step.remembered:
        step.remembered["blocks"] = _sized(step, scene, gap)
    lasting = scene.emphasis * (1 + worth.FRESH * worth.fading(scene.age, "fresh") * scene.leftovers)
    heed = (worth.FINISHED["output"] if scene.is_finished else 1) * (worth.REPEATED if line.repeated_at else 1)
    passing = lasting * worth.fading(scene.age, "step", worth.OLD_OUTPUT) * heed
    near = worth.fading(scene.age, "name", 0.15)
    items: list[Item] = []
    values = sum(each.block.kind == "value" for each in step.remembered["blocks"]) / (step.printers.count("r") or 1)
    # Prose from a file cannot be told from what a program says, except that there is more of it.
    unlisted = (len(text) for is_listing, text in step.runs if not is_listing)
    may_quote = not FILE_TEXT.isdisjoint(step.listed) and sum(unlisted) > OWN_OUTPUT
    # Once the work is done, the line of a test run or a crash says enough.
    is_trial = step.result.has_failed or any(_is_of_trial(each.block) for each in step.remembered["blocks"])
    for block, tokens, names, rate in step.remembered["blocks"]:
        is_lasting, is_looked_up = is_unique and block.kind in _LASTING, block.kind == "listing" or not is_unique
        value = tokens * rate * (lasting if is_lasting else passing * (worth.LOOKED_UP if is_looked_up else 1))
        if is_unique and block.kind == "value" and values <= worth.USUAL_VALUES:
            ids, whole = list(filter(NEW_ID.search, names)), scene.emphasis * worth.NEW_VALUE / max(values, 1)
            line.new_ids |= {name: whole / len(ids) for name in ids}
            value += 0 if ids else whole
        has_query = block.kind == "row" and line.detail and len(step.detail) <= LONGEST_QUERY
        parent = items[block.lead] if block.lead is not None else line.detail if has_query else line.item
        is_prelude = step.has_prelude and not items
        is_means = is_trial or block.kind == "listing" or (may_quote and not (is_lasting or is_prelude))
        share = (scene.leftovers if is_means and not (is_lasting and block.kind != "row") else 1) * bool(rate)
        each = worth.SEEN_NAME.get(block.kind, worth.SEEN_NAME["other"]) * near
        items.append(Item(block.text, tokens + GAP_MARK, value * share, parent, names, each, share))
    return items


def _is_of_trial(block: Block) -> bool:
    return block.kind == "frames" or (block.kind in ("verdict", "error") and bool(TALLY.search(block.text)))


def _is_usage(block: Block, step: Step) -> bool:
    """How to call a program is needed for as long as the program is."""
    if step.kind != "run" or block.kind == "listing" or block.text.count("\n") < 2:
        return False
    word, *others = _EXAMPLE.findall(block.text) or [""]
    return bool(_USAGE.match(block.text) or (set(others) == {word} and word in step.title.replace(";", " ").split()))


def _sized(step: Step, scene: Scene, gap: Gap) -> list[Sized]:
    from ctxfold.shrink import shrink_with

    text, (request, before, said) = step.output, scene.query
    query = "\n".join([step.call.readable[:300], request, before, said[-300:]])
    if step.is_report:
        blocks = paragraphs_of(text)
    elif text.lstrip()[:15].lower().startswith(("<!doctype html", "<html")):
        blocks = blocks_of([(False, shrink_with(text, 1_500, query, gap.count))])
    else:
        blocks = [each._replace(kind="record") if _is_usage(each, step) else each for each in blocks_of(step.runs)]
    matches = [0.0] * len(blocks)
    if len(blocks) > 4 and step.kind == "run" and sum(block.kind in ("passage", "record") for block in blocks) > 2:
        from ctxfold.search.relevance import relevance  # it needs numpy

        matches = relevance([block.text for block in blocks], query).tolist()
    if len(blocks) > MOST_BLOCKS:
        blocks, matches = _thinned(blocks, matches)
    sizes = [gap.count(block.text) for block in blocks]
    rates = worth.of_output(blocks, sum(sizes), matches, step)
    return [Sized(*row) for row in zip(blocks, sizes, (names_in(block.text) for block in blocks), rates, strict=True)]


def _thinned(blocks: list[Block], matches: list[float]) -> tuple[list[Block], list[float]]:
    """The blocks that could be chosen at all, with a mark for each run of the others."""
    edge = MOST_BLOCKS // 4
    best = sorted(range(len(blocks)), key=lambda at: (blocks[at].kind != "error", -matches[at]))[: 2 * edge]
    wanted = {*range(edge), *range(len(blocks) - edge, len(blocks)), *best}
    for at in reversed(range(len(blocks))):
        wanted.update([lead] if at in wanted and (lead := blocks[at].lead) is not None else ())
    kept, scores, places = list[Block](), [], {}
    for at in sorted(wanted):
        if at and at - 1 not in wanted:
            kept.append(Block("[…]\n", "lead"))
            scores.append(0.0)
        places[at] = len(kept)
        kept.append(blocks[at]._replace(lead=None if (lead := blocks[at].lead) is None else places[lead]))
        scores.append(matches[at])
    return kept, scores
