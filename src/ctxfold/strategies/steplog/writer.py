"""From a gap to its sections: what is in force, the story between, and the files in play."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from ctxfold.entries import tokens_of
from ctxfold.fold.draft import Gap, Log, Section
from ctxfold.strategies.steplog import worth
from ctxfold.strategies.steplog.choice import Item, choose
from ctxfold.strategies.steplog.in_force import InForce, in_force
from ctxfold.strategies.steplog.memo import memo_of, settled_sections
from ctxfold.strategies.steplog.run import Run
from ctxfold.strategies.steplog.story import HEADING, Story
from ctxfold.strategies.steplog.stretches import Stretch
from ctxfold.strategies.steplog.working_set import Attention, WorkingSet
from ctxfold.text.names import names_in

LEAST_SHARE = 0.3  # of what is left beside all that is in force, for the story
SETTLED_SHARE = 0.5  # of the story's room: earlier sections that take more are written anew
CACHED_SHARE = 0.5  # opening rounds stay whole if their log would take this much of them, since they are in the cache
LATEST = 12  # rounds that the next fold tells again, with the files
LONGEST_LOG = 24_000  # tokens that one fold writes
MOST_SETTLED = 36_000  # where there is room, so that a long run does not write its whole log at every fold


def write_log(gap: Gap) -> Log:
    run = Run(gap)
    held = in_force(gap, run.folded, run.shown)
    least = LEAST_SHARE * (gap.room if gap.is_asked else gap.most - held.tokens)
    whole_room = max(gap.room - held.tokens, int(least))

    settled, spent = settled_sections(gap)
    most_settled = max(SETTLED_SHARE * min(whole_room, LONGEST_LOG), min(whole_room - LONGEST_LOG / 2, MOST_SETTLED))
    if not gap.is_cached or held.wanted > gap.most or spent > most_settled:
        settled, spent = [], 0
    room = min(whole_room, max(LONGEST_LOG, spent + LONGEST_LOG // 2))
    since = settled[-1].span.stop if settled else 0
    parts = list(_parts([[each for each in span if each.span.start >= since] for span in run.spans], held, gap))
    stories = [part for part in parts if isinstance(part, Story)]
    repeats = run.repeats()
    items = [item for story in stories for item in story.items(run.scenes, repeats)]

    # The files go in the last log, so that the sections ahead of it can stay as they are.
    home = next((story for story in reversed(stories) if story.carrier), None)
    home = home or next((story for story in reversed(stories) if story.lines), None)
    files = None
    if home and home.opening.tokens <= room - spent:
        home.opening.is_chosen, spent = True, spent + home.opening.tokens
        files = WorkingSet(run.files(run.stretches, bool(home.carrier)), home.opening, gap)
        items += files.items(run.attention())
        gap.cache["source"] = files.names

    wanted = worth.of_names(run.used_names(), chain.from_iterable(item.names for item in items))
    wanted |= {name: value for story in stories for line in story.lines for name, value in line.new_ids.items()}
    choose(items, room - spent, _names_in_view(settled, held, gap), wanted)

    sections, lasting = list(settled), 0
    is_first = gap.memo is None and gap.is_cached and not gap.is_asked
    for part in parts:
        lasting = len(sections) if part is home else lasting
        if isinstance(part, Stretch):
            sections.append(Section(part.span, is_kept=True, edits=held.edits[part]))
        else:
            is_cached = is_first and all(each.is_kept and not each.edits for each in sections)
            in_view = {at for each in sections if each.is_kept for at in each.span} if part is home else ()
            text = files.text(in_view, part.span.stop) if files and part is home else ""
            sections += part.sections(text, is_cached * CACHED_SHARE)
    told = sum(_told_tokens(each, held, gap) for each in sections[:lasting])
    return Log(sections=sections, wanted=held.wanted, memo=memo_of(sections[:lasting], told, gap), settled=lasting)


def read_ahead(gap: Gap) -> None:
    """Take the new rounds apart now, so that a fold has little more to do than to choose."""
    run = Run(gap)
    unread = [each for each in run.unread if each.steps]
    for stretch in unread:
        list(Story([stretch], gap).items(run.scenes, {}))
    files = WorkingSet(run.files(unread, True), Item("", 0, 0), gap)
    list(files.items(Attention((), "", len(run.stretches), 0, set(), 1)))
    gap.cache["source"] = gap.cache.get("source", {}) | files.names


def _parts(spans: Sequence[list[Stretch]], held: InForce, gap: Gap) -> Iterator[Stretch | Story]:
    """The rounds that stay, and the stories between them."""
    runs = [(is_held, list(group)) for span in spans for is_held, group in groupby(span, held.edits.__contains__)]
    last = next((stretches for is_held, stretches in reversed(runs) if not is_held), None)
    for is_held, stretches in runs:
        if is_held:
            yield from stretches
        elif stretches is last and len(stretches) > 2 * LATEST and not any(each.words for each in stretches):
            yield from (Story(stretches[:-LATEST], gap), Story(stretches[-LATEST:], gap))
        else:
            yield Story(stretches, gap)


def _told_tokens(section: Section, held: InForce, gap: Gap) -> int:
    """What a section takes of the story's room."""
    if not section.is_kept:
        return gap.count(section.text) + HEADING * bool(section.text)
    if any(each.span == section.span for each in held.edits):
        return 0
    whole = tokens_of(gap.history[section.span.start : section.span.stop])
    return sum(map(gap.count, section.edits.values())) or whole


def _names_in_view(settled: Sequence[Section], held: InForce, gap: Gap) -> set[str]:
    texts = [entry.message.full_text for entry in gap.shown]
    texts += [piece.text for each in held.edits for piece in each.pieces if piece.kind == "own"]
    for section in settled:
        whole = gap.history[section.span.start : section.span.stop] if section.is_kept and not section.edits else ()
        texts += [section.text, *section.edits.values(), *(entry.message.full_text for entry in whole)]
    return names_in("\n".join(texts))
