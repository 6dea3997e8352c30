"""Small histories, for testing notes and strategies."""

import json

from ctxfold.entries import Entry
from ctxfold.messages import Message, Part
from ctxfold.state.notes import Notes


def said(text):
    return Message.of_text("user", text)


def replied(text):
    return Message.of_text("assistant", text)


def called(tool, **arguments):
    return Message("assistant", (Part("call", json.dumps(arguments), "c1", tool),))


def returned(text):
    return Message("tool", (Part("result", text, "c1"),))


def entries(*messages):
    return [
        Entry(message, len(message.text), position, str(position), words=message.text if message.role == "user" else "")
        for position, message in enumerate(messages)
    ]


def hear(*messages, notes=None, modules=None):
    """The notes after a task and these messages."""
    notes, history = notes or Notes(), []
    for entry in entries(said("Help me with the shop."), *messages):
        history.append(entry)
        notes = notes.heard(entry, history, modules)
    return notes


def shown(notes, room=10**6):
    return notes.render(len, room, lambda position: True)


class Holder:
    """Notes with the two functions that `Anchors`, `Tasks` and `Modules` are built on."""

    def __init__(self):
        self.notes = Notes()

    def read(self):
        return self.notes

    def write(self, change):
        self.notes = self.notes.apply(json.loads(json.dumps(change)))


def step(number, output, tool="look", **arguments):
    """A call and its result, as Chat messages."""
    call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": output},
    ]
