"""Pydantic AI Harness: past the budget, clear old results and then slide the window, down to half of it."""

import logging

from pydantic_ai import messages as parts
from pydantic_ai.capabilities import CompactionModelRequest, CompactionRequest
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.test import TestModel
from pydantic_ai.tools import RunContext
from pydantic_ai.usage import RequestUsage, RunUsage
from pydantic_ai_harness import compaction

from peers.base import Manager, assistant, calls_of, exact, finish, text_of

logging.getLogger("pydantic_ai_harness").setLevel(logging.ERROR)


class Tiered(Manager):
    """The hooks are called directly, so the agent's own loop is not charged. Replies carry the provider's usage."""

    title, package = "Pydantic AI Harness, usage and exact counts", "pydantic-ai-harness"
    tokenizer = staticmethod(exact)

    def __init__(self, budget):
        super().__init__(budget)
        model, target = TestModel(), budget // 2
        tiers = [
            compaction.ClearToolResults(tokenizer=self.tokenizer),
            compaction.SlidingWindowCompaction(keep_tokens=target, tokenizer=self.tokenizer),
        ]
        self.tiered = compaction.TieredCompaction(tiers=tiers, target_tokens=target, tokenizer=self.tokenizer)
        self.run = RunContext(deps=None, model=model, usage=RunUsage())
        self.request = CompactionModelRequest(model=model, settings=None, parameters=ModelRequestParameters())
        self.messages, self.tool_names = [], {}

    def convert(self, messages):
        converted, usage = [], None
        for message in messages:
            if message["role"] == "assistant":
                usage = self.usage(message) if self.view and not usage else (0, 0)
                converted.append(self._response(message, *usage))
            elif converted and converted[-1].kind == "request":
                converted[-1].parts.append(self._part(message))
            else:
                converted.append(parts.ModelRequest([self._part(message)]))
        return converted

    def manage(self, new):
        self.messages += new
        if compaction.estimate_context_tokens(self.messages, self.tokenizer) > self.budget:
            request = CompactionRequest(reason="threshold", messages=self.messages, conversation_request=self.request)
            if result := finish(self.tiered.compact_history(self.run, request)):
                self.messages = list(result.messages)
        return self.messages

    def export(self, managed):
        return [chat for message in managed for chat in _as_chat(message)]

    def _response(self, message, sent, written):
        calls = [parts.ToolCallPart(name, arguments, id) for id, name, arguments in calls_of(message)]
        self.tool_names |= {call.tool_call_id: call.tool_name for call in calls}
        usage = RequestUsage(input_tokens=sent, output_tokens=written)
        return parts.ModelResponse([parts.TextPart(text_of(message)), *calls], usage=usage)

    def _part(self, message):
        if id := message.get("tool_call_id"):
            return parts.ToolReturnPart(self.tool_names.get(id, ""), text_of(message), id)
        return (parts.UserPromptPart if message["role"] == "user" else parts.SystemPromptPart)(text_of(message))


class TieredByEstimate(Tiered):
    title = "Pydantic AI Harness, usage and its own estimate"
    tokenizer = None


class TieredWithoutUsage(Tiered):
    """Like ctxfold here, it is told nothing by the provider."""

    title = "Pydantic AI Harness, exact counts alone"

    def usage(self, reply):
        return 0, 0


def _as_chat(message):
    if message.kind == "response":
        yield assistant(message.text, [(call.tool_call_id, call.tool_name, call.args) for call in message.tool_calls])
        return
    for part in message.parts:
        if isinstance(part, parts.ToolReturnPart):
            yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.content}
        else:
            yield {"role": "system" if isinstance(part, parts.SystemPromptPart) else "user", "content": part.content}
