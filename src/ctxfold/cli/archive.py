from __future__ import annotations

from datetime import datetime
from textwrap import indent
from typing import Annotated

import typer

from ctxfold import formats
from ctxfold.archive import Archive, Head, open_archive
from ctxfold.cli.options import DEFAULT_MODEL, Settings, with_settings
from ctxfold.cli.output import note, say, say_json
from ctxfold.conversation.recall import locate, recall, text_of
from ctxfold.entries import Entry
from ctxfold.errors import CtxfoldError
from ctxfold.history import EntryFactory
from ctxfold.tokens import counter_for

_ID_DIGITS = 8

app = typer.Typer(help="List, read, export or erase stored conversations.")
with_scope = with_settings("store", "owner", "conversation")


@app.command("list")
@with_scope
def list_(settings: Settings) -> None:
    """List the conversations, newest first. Each branch has a line."""
    with _open(settings) as archive:
        heads = _heads(archive, settings)
        if not heads:
            note(f"No conversations found in {archive.name}.")
            return
    rows: list[tuple[str, ...]] = [("ID", "UPDATED", "MESSAGES", "FORMAT", "OWNER", "CONVERSATION")]
    for head in heads:
        updated = f"{datetime.fromtimestamp(head.updated):%Y-%m-%d %H:%M}"
        names = (" ".join(name.split()) or "-" for name in head.scope)
        rows.append((_id(head), updated, f"{head.length:,}", head.format, *names))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


@app.command()
@with_scope
def show(
    settings: Settings,
    id: Annotated[str, typer.Argument(metavar="ID", help="From `list`. The newest by default.")] = "",
    ref: Annotated[str | None, typer.Option(metavar="N", help="Only this message, such as 12.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The messages exactly as they were sent.")] = False,
) -> None:
    """Print a conversation's original messages."""
    with _open(settings) as archive:
        head = _find(archive, settings, id)
        history = _entries(archive, head)
    if ref is not None and as_json:
        say_json(locate(history, ref)[0].message.raw)
    elif ref is not None:
        say(recall(history, ref))
    elif as_json:
        say_json([entry.message.raw for entry in history])
    else:
        for entry in history:
            # Indented, so that no message can pass for the heading of another.
            say(f"#{entry.ref} {entry.message.role}\n{indent(text_of(entry.message.parts), '    ')}\n")


@app.command()
@with_scope
def export(settings: Settings) -> None:
    """Print an owner's data, or one conversation's, as JSON."""
    with _open(settings) as archive:
        say_json(archive.export(settings.get("owner", ""), settings.get("conversation")))


@app.command()
@with_scope
def forget(settings: Settings) -> None:
    """Erase an owner's data, or one conversation's. This cannot be undone."""
    if not settings.keys() & {"owner", "conversation"}:
        raise CtxfoldError('Say what to erase with --owner or --conversation. The default owner is --owner "".')
    owner, conversation = settings.get("owner", ""), settings.get("conversation")
    if conversation == "":
        raise CtxfoldError("Name the conversation to erase, or leave --conversation out to erase all of an owner's.")
    with _open(settings) as archive:
        found = archive.heads(owner, conversation)
        archive.forget(owner, conversation)
    what = f"owner {owner!r}" if conversation is None else f"conversation {conversation!r} of owner {owner!r}"
    note(f"Erased {what}." if found else f"Found no messages for {what}. Anything else stored there is erased.")


def _open(settings: Settings) -> Archive:
    archive = open_archive(settings.get("store"))
    if "store" in settings and not archive.exists:
        raise CtxfoldError(f"There is no store at {archive.name}.")
    return archive


def _heads(archive: Archive, settings: Settings) -> list[Head]:
    return archive.heads(settings.get("owner"), settings.get("conversation"))


def _id(head: Head) -> str:
    return head.tip.hex()[:_ID_DIGITS] or "-"


def _find(archive: Archive, settings: Settings, id: str) -> Head:
    found = [head for head in _heads(archive, settings) if head.tip.hex().startswith(id.lower())]
    if not found:
        raise CtxfoldError(f"No such conversation in {archive.name}. See `ctxfold archive list`.")
    if id and len(found) > 1:
        raise CtxfoldError(f"{len(found)} conversations have an ID that starts with {id}. Give more of it.")
    return found[0]


def _entries(archive: Archive, head: Head) -> list[Entry]:
    """The history with its refs, given just as a fit gave them. Nothing here needs true token counts."""
    factory = EntryFactory(formats.named(head.format), counter_for(DEFAULT_MODEL, head.format, len))
    history: list[Entry] = []
    for message in archive.history(head):
        history.append(factory.place(factory.read(message), history, root=b""))
    return history
