"""From a gap to its sections: what is in force, the story between, and the files in play."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from ctxfold.entries import Entry, Round, rounds_of, tokens_of
from ctxfold.fold.draft import Gap, Log, Section
from ctxfold.strategies.steplog import worth
from ctxfold.strategies.steplog.choice import choose
from ctxfold.strategies.steplog.files import Files
from ctxfold.strategies.steplog.in_force import InForce, in_force
from ctxfold.strategies.steplog.lines import Scene
from ctxfold.strategies.steplog.memo import memo_of, settled_sections
from ctxfold.strategies.steplog.steps import Step
from ctxfold.strategies.steplog.story import HEADING, Story
from ctxfold.strategies.steplog.stretches import Stretch, read_stretch
from ctxfold.strategies.steplog.working_set import Attention, WorkingSet
from ctxfold.text.names import names_in, scanner

LEAST_SHARE = 0.3  # of what is left beside all that is in force, for the story
SETTLED_SHARE = 0.5  # of the story's room: earlier sections that take more are written anew
CACHED_SHARE = 0.5  # opening rounds stay whole if their log would take this much of them, since they are in the cache
LATEST = 12  # rounds that the next fold tells again, with the files
TEXT_REACH = 150  # rounds within which files' texts are followed
TALK = 12  # rounds whose words say what the agent is about
LONGEST_LOG = 24_000  # tokens that one fold writes
MOST_SETTLED = 36_000  # where there is room, so that a long run does not write its whole log at every fold

_WORD = scanner("", 4)


def write_log(gap: Gap) -> Log:
    spans = [_stretches(gap.history[span.start : span.stop], gap) for span in gap.spans]
    shown = _stretches([gap.history[entry.position] for entry in gap.shown if entry.position >= 0], gap)
    folded = [each for span in spans for each in span]
    run = sorted([*folded, *shown], key=lambda each: each.span.start)
    gap.cache["stretches"] = {_key(each.round): each for each in run}  # no longer those of other branches
    held = in_force(gap, folded, shown)
    least = LEAST_SHARE * (gap.room if gap.is_asked else gap.most - held.tokens)
    whole_room = max(gap.room - held.tokens, int(least))

    settled, spent = settled_sections(gap)
    most_settled = max(SETTLED_SHARE * min(whole_room, LONGEST_LOG), min(whole_room - LONGEST_LOG / 2, MOST_SETTLED))
    if not gap.is_cached or held.wanted > gap.most or spent > most_settled:
        settled, spent = [], 0
    room = min(whole_room, max(LONGEST_LOG, spent + LONGEST_LOG // 2))
    since = settled[-1].span.stop if settled else 0
    parts = list(_parts([[each for each in span if each.span.start >= since] for span in spans], held, gap))
    stories = [part for part in parts if isinstance(part, Story)]
    scenes, repeats = _scenes(run, gap), _repeats(run)
    items = [item for story in stories for item in story.items(scenes, repeats)]

    # The files go in the last log, so that the sections ahead of it can stay as they are.
    home = next((story for story in reversed(stories) if story.carrier), None)
    home = home or next((story for story in reversed(stories) if story.lines), None)
    files = None
    if home and home.opening.tokens <= room - spent:
        home.opening.is_chosen, spent = True, spent + home.opening.tokens
        files = WorkingSet(list(_files(run, bool(home.carrier))), home.opening, gap.count)
        items += files.items(_attention(run, shown, gap))

    used = ((scenes[each].age, step.names) for each in run[-TEXT_REACH:] for step in each.steps)
    wanted = worth.of_names(used, (name for item in items for name in item.names))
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


def _stretches(entries: Sequence[Entry], gap: Gap) -> list[Stretch]:
    return [_stretch(round_, gap) for round_ in rounds_of(entries)]


def _stretch(round_: Round, gap: Gap) -> Stretch:
    known: Stretch | None = gap.cache.get("stretches", {}).get(_key(round_))
    return known or read_stretch(round_, gap.keep_tools, gap.count)


def _key(round_: Round) -> tuple[int, bytes]:
    return round_.entries[0].position, round_.entries[-1].key


def _scenes(run: Sequence[Stretch], gap: Gap) -> dict[Stretch, Scene]:
    done = {task.id for task in gap.notes.tasks if task.status == "done"}
    leftovers, opened = worth.of_leftovers(gap.most), _starts_of_work(run)[-1]
    scenes, request, before = {}, "", ""
    for index, stretch in enumerate(run):
        round_ = Round(tuple(gap.history[stretch.span.start : stretch.span.stop])) if done else stretch.round
        emphasis = worth.PRIORITIES[round_.priority] * (
            worth.FINISHED_SUBTASK if done and round_.subtask in done else 1
        )
        request = stretch.words[:600] if len(stretch.words) > 12 else request
        query = request, before, stretch.said
        scenes[stretch] = Scene(
            len(run) - 1 - index, emphasis, index < opened, leftovers if index < opened else 1, query
        )
        before = stretch.steps[-1].title if stretch.steps else ""
    return scenes


def _starts_of_work(run: Sequence[Stretch]) -> list[int]:
    """Where each request begins. One that interrupts the agent goes on with its work, as does the answer to a plan."""
    starts = [0, *(at for at, (before, each) in enumerate(pairwise(run), 1) if each.words and not before.steps)]
    last = [step for each in run[starts[-2] : starts[-1]] for step in each.steps] if starts[1:] else []
    kinds = {each.kind for step in last for each in step.operations}
    return starts[:-1] if "read" in kinds and kinds <= {"read", "run"} else starts


def _repeats(run: Sequence[Stretch]) -> dict[Step, Step]:
    """Each step whose call was made again, with the last that made it."""
    steps = [step for stretch in run for step in stretch.steps if step.kind != "edit" and step.call.name]
    last = {(step.title, step.detail): step for step in steps}
    return {step: later for step in steps if (later := last[step.title, step.detail]) is not step}


def _files(run: Sequence[Stretch], is_in_tool_role: bool) -> Files:
    files = Files()
    for index, stretch in enumerate(run):
        age = len(run) - 1 - index
        for step in stretch.steps:
            files.follow(step, age, age <= TEXT_REACH and (is_in_tool_role or step.is_in_users_role))
    return files


def _attention(run: Sequence[Stretch], shown: Sequence[Stretch], gap: Gap) -> Attention:
    texts = [each.words[:8_000] for each in run if each.words][-2:]
    texts += [step.call.text for each in run for step in each.steps if any(p.kind == "plan" for p in each.pieces)][-1:]
    for stretch in run[-TALK:]:
        texts += [stretch.said, *(step.title for step in stretch.steps if step.kind in ("look", "run"))]
        texts += [step.output[-1_500:] for step in stretch.steps if step.result.has_failed or step.kind == "look"]
    whole = [step for each in shown for step in each.steps if step.answer and step.answer[0].position not in gap.shrunk]
    reads = [read for step in whole for read in step.remembered.get("passages", {}).values()]
    lines = {"", *(line for passages in reads for _, lines in passages for line in lines)}
    lines.update(
        line for step in whole for each in step.operations if each.kind == "write" for line in each.text.split("\n")
    )
    *_, last_age, open_age = len(run), *(len(run) - 1 - start for start in _starts_of_work(run))
    return Attention(set(_WORD.findall("\n".join(texts))), open_age, last_age, lines, worth.of_leftovers(gap.most))
