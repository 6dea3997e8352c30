"""A coding client's own compaction.

The client is left to compact when it would without ctxfold, so its session can always go on without. The relay writes
the summary, at once and at no cost, and puts the history back when it meets that summary again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxfold import clients
from ctxfold.archive import Archive, Scope
from ctxfold.context import Context
from ctxfold.conversation.stored_format import summary_record
from ctxfold.formats import Format
from ctxfold.messages import Json, Request
from ctxfold.relay import handover
from ctxfold.relay.recent import Recent
from ctxfold.relay.restoring import Restorer, words_of

MOST_REMEMBERED = 32  # histories, for the clients whose request for a summary holds only an excerpt
COMPARED_CHARACTERS = 300
COMPARED_MESSAGES = 500
NOTHING_MORE = "The summary above covers this too."


class _Latest(NamedTuple):
    messages: Sequence[Json]
    answered: clients.Compaction | None = None


class Compactions:
    def __init__(self, archive: Archive) -> None:
        self.restorer = Restorer(archive)
        self._latest = Recent[tuple[Scope, str, str], _Latest](MOST_REMEMBERED)

    def remember(self, scope: Scope, session: str, api: Format, messages: Sequence[Json]) -> None:
        self._latest.put((scope, session, api.name), _Latest(messages))

    def answer(
        self, asked: clients.Compaction, context: Context, session: str, api: Format, model: str, request: Request
    ) -> str | None:
        """The summary that the request has `asked` for. None if only the model can write it."""
        last = api.read(request.messages[-1])
        prompt = last.parts[-1].text
        if _has_instructions(api, request, prompt):
            return None
        if asked.holds == "answer":
            given = api.read(request.messages[-2]).text if len(request.messages) > 1 else ""
            return given if handover.summary_in(given) else None
        if asked.holds == "messages":
            messages = [
                *request.messages[:-1],
                *([api.write(last.with_parts(last.parts[:-1]))] if last.parts[1:] else []),
            ]
        else:
            key = context.scope, session, api.name
            latest = self._latest.get(key)
            if not latest or not _covers(api, latest.messages, prompt):
                return None
            if latest.answered not in (None, asked):  # pi asks apart for the turn that it cuts through
                return NOTHING_MORE
            self._latest.put(key, latest._replace(answered=asked))
            messages = list(latest.messages)
        if not any(api.read(each).role == "assistant" for each in messages):
            return None
        fit = handover.folded(context, api, model, messages)
        summary = handover.summary_of(fit)
        context.archive.commit(context.scope, records=[summary_record(handover.summary_in(summary), fit.tip)])
        return f"<{asked.tag}>\n{summary}\n</{asked.tag}>" if asked.tag else summary

    def file_sealed(self, context: Context, api: Format, model: str, history: Sequence[Json], said: list[Json]) -> None:
        """Only OpenAI can write the sealed summary that Codex wants of it. We note what it stands for."""
        sealed = [words_of(part) for message in said for part in api.read(message).only("compaction")]
        if any(sealed):
            tip = handover.folded(context, api, model, list(history)).tip
            context.archive.commit(context.scope, records=[summary_record(words, tip) for words in sealed if words])


def compaction_in(api: Format, request: Request) -> clients.Compaction | None:
    last = api.read(request.messages[-1])
    if last.role == "assistant" or not last.parts or last.parts[-1].kind != "text":
        return None
    return next((each for each in clients.COMPACTIONS if each.prompt.match(last.parts[-1].text)), None)


def _has_instructions(api: Format, request: Request, prompt: str) -> bool:
    """Whether the person has said what the summary is to hold."""
    opening = [api.read(each) for each in request.messages[:-1][:1]]
    system = [*(part.text for part in request.system), *(each.text for each in opening if each.role == "system")]
    return any(map(clients.OWN_INSTRUCTIONS.search, [clients.QUOTED_END.split(prompt)[-1], *system])) or any(
        clients.STANDING_INSTRUCTIONS.search(each.text) for each in opening
    )


def _covers(api: Format, messages: Sequence[Json], prompt: str) -> bool:
    """Whether the turns that a prompt quotes end within these messages. If not, the last step would be lost."""
    turns = clients.QUOTED_TURN.split(clients.QUOTED_END.split(prompt)[0])[1:]
    parts = [part for each in messages[-COMPARED_MESSAGES:] for part in api.read(each).parts]
    held = _letters("".join(f"{part.name}{part.text}" if part.kind == "call" else part.text for part in parts))
    openings = [_letters(turn.partition("\n")[0][:COMPARED_CHARACTERS].partition("); ")[0]) for turn in turns[-2:]]
    return bool(turns) and all(opening in held for opening in openings)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
