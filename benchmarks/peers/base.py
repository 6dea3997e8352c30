"""What all the managers share: a clock that runs only while they manage, and a provider's counts."""

import json
import time
from functools import cache

from ctxfold import count_tokens

MODEL = "gpt-4o"


class Manager:
    """Call it with each longer history in turn. Converting messages, in either direction, is not timed."""

    model = MODEL  # whose tokens `size` counts

    def __init__(self, budget):
        self.budget, self.seconds = budget, []
        self.history, self.view = [], []

    def __call__(self, history):
        new = self.convert(history[len(self.history) :])
        self.history = history
        started = time.process_time()
        managed = self.manage(new)
        self.seconds.append(time.process_time() - started)
        self.view = self.export(managed)
        return self.view

    def convert(self, messages):
        return messages

    def manage(self, new):
        raise NotImplementedError

    def export(self, managed):
        return managed

    def size(self, messages):
        return sum(tokens(message, self.model) for message in messages)

    def usage(self, reply):
        """The input and output tokens that a provider would report with a reply to the last view."""
        return self.size(self.view), tokens(reply) + tokens(None)


def tokens(message, model=MODEL):
    """A message's tokens, or for None those of an empty request."""
    empty = _count("[]", model)
    return _count(json.dumps([message]), model) - empty if message else empty


@cache
def _count(messages, model):
    return count_tokens(json.loads(messages), model, format="chat")


def exact(text):
    return len(_encoding().encode_ordinary(text))


@cache
def _encoding():
    import tiktoken

    return tiktoken.encoding_for_model(MODEL)


def finish(coroutine):
    """Run a coroutine that never waits, without the cost of an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise RuntimeError("The peer waited for something.")


def assistant(text, calls):
    """A Chat message, from the id, name and arguments of each call."""
    made = [{"id": id, "type": "function", "function": {"name": name, "arguments": raw}} for id, name, raw in calls]
    return {"role": "assistant", "content": text} | ({"tool_calls": made} if made else {})


def calls_of(message):
    return [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls") or ()]


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)
