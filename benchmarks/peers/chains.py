"""LangChain: `trim_messages` with exact counts, and the middleware that clears old results."""

from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, ModelRequest
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages, trim_messages

from ctxfold import count_tokens
from ctxfold.formats.values import as_object
from peers.base import Manager, calls_of, exact, text_of, tokens


class _Chain(Manager):
    package = "langchain"

    def __init__(self, budget):
        super().__init__(budget)
        self.messages = []

    def convert(self, messages):
        converted = []
        for position, message in enumerate(messages, len(self.history)):
            if message["role"] == "assistant":
                calls = [{"id": id, "name": name, "args": as_object(raw)} for id, name, raw in calls_of(message)]
                converted.append(AIMessage(text_of(message), tool_calls=calls))
            else:
                converted += convert_to_messages([message | {"content": text_of(message)}])
            converted[-1].id = str(position)
        return converted

    def export(self, managed):
        originals = ((self.history[int(message.id)], message.content) for message in managed)
        return [raw if text_of(raw) == text else raw | {"content": text} for raw, text in originals]


class Trim(_Chain):
    """The counter is bare tiktoken, which is quicker than passing the model."""

    title = "LangChain `trim_messages`, exact counts"

    def __init__(self, budget):
        super().__init__(budget)
        self.texts, self.frames = [], []

    def convert(self, messages):
        for message in messages:
            self.texts.append([text_of(message), *(text for _, *texts in calls_of(message) for text in texts)])
            self.frames.append(tokens(message) - sum(count_tokens(text) for text in self.texts[-1]))
        return super().convert(messages)

    def manage(self, new):
        self.messages += new
        return trim_messages(
            self.messages,
            max_tokens=self.budget - tokens(None),
            token_counter=self.count,
            include_system=True,
            start_on=("human", "ai"),
        )

    def count(self, message: BaseMessage) -> int:
        return self.frames[int(message.id)] + sum(map(exact, self.texts[int(message.id)]))


class ClearToolUses(_Chain):
    title = "LangChain `ClearToolUsesEdit`"

    def __init__(self, budget):
        super().__init__(budget)
        self.middleware = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=budget)])

    def manage(self, new):
        self.messages += new
        request = ModelRequest(model=None, messages=self.messages)
        return self.middleware.wrap_model_call(request, lambda edited: edited.messages)
