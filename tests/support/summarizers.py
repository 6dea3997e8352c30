"""Scripted summarisers, and a run for them to summarise."""

import hashlib
import re

from ctxfold.entries import Entry
from ctxfold.fold.draft import Gap
from ctxfold.messages import Message, Part
from ctxfold.state.notes import Notes
from ctxfold.tokens import counter_for

TASK = "Find out why the nightly export fails."
count = counter_for("gpt-4o").text


def inside(tag, prompt):
    match = re.search(f"<{tag}>\n(.*)\n</{tag}>", prompt, re.DOTALL)
    return match[1] if match else ""


def faithful(prompt):
    """Keeps the batches that the earlier summary and the steps name."""
    if output := inside("output", prompt):
        return f"Result: {output.splitlines()[0][:80]}"
    batches = dict.fromkeys(re.findall(r"batch_\w+", inside("earlier_summary", prompt) + inside("steps", prompt)))
    return f"Goal: repair the export 导出\nPending: find the cause\nKey data: {' '.join(list(batches)[-40:]) or 'none'}"


class Recorded:
    """Gives each of `replies` in turn, and the last from then on. A reply may be a function or an exception."""

    def __init__(self, *replies):
        self.replies = replies or [faithful]
        self.prompts = []

    def __call__(self, prompt):
        reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
        self.prompts.append(prompt)
        if isinstance(reply, BaseException):
            raise reply
        return reply(prompt) if callable(reply) else reply


def output(name):
    return f"{name} was checked\n" + "Every row of this batch was read, and nothing in it was out of place.\n" * 8


def chat(steps, name="batch", task=TASK):
    """A Chat Completions history with so many calls."""
    messages = [{"role": "system", "content": "You look after data pipelines."}, {"role": "user", "content": task}]
    for step in range(steps):
        call = {"id": f"c{step}", "type": "function", "function": {"name": "check", "arguments": f'{{"n": {step}}}'}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{step}", "content": output(f"{name}_{step}")})
    return messages


class Run:
    """A history of entries, folded by hand so that a test controls each gap."""

    def __init__(self, task=TASK):
        self.history, self.cache, self.memo, self.notes = [], {}, None, Notes()
        self.says(task)

    def add(self, message, **fields):
        parent = self.history[-1].key if self.history else b""
        key = hashlib.sha256(parent + ascii(message).encode()).digest()
        position = len(self.history)
        self.history.append(Entry(message, count(message.full_text) + 4, position, str(position), key, **fields))
        return self

    def says(self, words):
        return self.add(Message.of_text("user", words), words=words)

    def reads(self, text, subtask=""):
        self.add(Message("assistant", (Part("call", "{}", "c", "check"),)), subtask=subtask)
        return self.add(Message("tool", (Part("result", text, "c"),)), subtask=subtask)

    def checks(self, *names, subtask=""):
        for name in names:
            self.reads(output(f"batch_{name}"), subtask)
        return self

    def branch(self):
        other = Run()
        other.history, other.cache, other.memo = list(self.history), self.cache, self.memo
        return other

    def fold(self, summaries, room=400):
        spans = (range(1, len(self.history)),)
        gap = Gap(self.history, spans, self.history[:1], (), self.notes, room, count, self.memo, self.cache)
        log = summaries.write(gap)
        assert count(log.text) + count(log.quotes) <= room
        self.memo = log.memo
        return log

    def settle(self):
        for jobs in self.cache.values():
            for job in jobs:
                job.thread.join(10)
