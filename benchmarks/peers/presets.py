"""Strands, with its three presets that need no model. Like ctxfold it keeps the originals, but in memory."""

import logging

from strands import Agent
from strands.event_loop.event_loop import _estimate_input_tokens
from strands.hooks import BeforeInvocationEvent, BeforeModelCallEvent
from strands.models.model import _count_content_block_tokens
from strands.models.openai import OpenAIModel

from ctxfold.formats.values import as_object, to_json
from peers.base import MODEL, Manager, assistant, calls_of, exact, finish, text_of

PRESETS = ["large_tool_offloading", "stale_tool_cleanup", "overflow_protection"]

logging.getLogger("strands").setLevel(logging.ERROR)


class _Estimating(OpenAIModel):
    """It is never called. The retrieval tool is not counted, since the views are not charged for it."""

    async def count_tokens(self, messages, tool_specs=None, *arguments, **options):
        return await super().count_tokens(messages, None, *arguments, **options)


class _Counting(OpenAIModel):
    async def count_tokens(self, messages, tool_specs=None, system_prompt=None, system_prompt_content=None):
        blocks = [block for message in messages for block in message["content"]]
        counts = (_count_content_block_tokens(block, exact, lambda value: exact(to_json(value))) for block in blocks)
        return exact(system_prompt or "") + sum(counts)


class Presets(Manager):
    """Fires the events that the agent's loop fires. Replies carry the provider's usage."""

    title, package = "Strands, usage and exact counts", "strands-agents"
    provider = _Counting

    def __init__(self, budget):
        super().__init__(budget)
        model = self.provider(model_id=MODEL, context_window_limit=budget)
        self.agent = Agent(model=model, context_manager={"strategies": PRESETS}, callback_handler=None)
        self.arguments = {}

    def convert(self, messages):
        converted, is_reported = [], not self.view
        for message in messages:
            text = [{"text": text_of(message)}]
            if message["role"] in ("system", "developer"):
                self.agent.system_prompt = (self.agent.system_prompt or "") + text_of(message)
            elif message["role"] == "assistant":
                converted.append(self._reply(message, has_usage=not is_reported))
                is_reported = True
            elif id := message.get("tool_call_id"):
                if not (converted and "toolResult" in converted[-1]["content"][0]):
                    converted.append({"role": "user", "content": []})
                converted[-1]["content"].append({"toolResult": {"toolUseId": id, "status": "success", "content": text}})
            else:
                event = BeforeInvocationEvent(agent=self.agent, messages=[{"role": "user", "content": text}])
                finish(self.agent.hooks.invoke_callbacks_async(event))
                converted += event.messages
        return converted

    def manage(self, new):
        agent = self.agent
        finish(agent._append_messages(*new))
        event = BeforeModelCallEvent(agent=agent, projected_input_tokens=finish(_estimate_input_tokens(agent)))
        finish(agent.hooks.invoke_callbacks_async(event))
        return agent.messages

    def export(self, managed):
        view = [{"role": "system", "content": self.agent.system_prompt}] if self.agent.system_prompt else []
        for message in managed:
            text = _joined(message["content"])
            if message["role"] == "assistant":
                view.append(assistant(text, [self._call(use) for use in _only(message["content"], "toolUse")]))
                continue
            for result in _only(message["content"], "toolResult"):
                view.append(
                    {"role": "tool", "tool_call_id": result["toolUseId"], "content": _joined(result["content"])}
                )
            view += [{"role": "user", "content": text}] if text else []
        return view

    def _reply(self, message, has_usage):
        reply = {"role": "assistant", "content": [{"text": text_of(message)}]}
        for id, name, arguments in calls_of(message):
            self.arguments[id] = arguments
            reply["content"].append({"toolUse": {"toolUseId": id, "name": name, "input": as_object(arguments)}})
        if has_usage:
            sent, written = self.usage(message)
            reply["metadata"] = {"usage": {"inputTokens": sent, "outputTokens": written, "totalTokens": sent + written}}
        return reply

    def _call(self, use):
        given = self.arguments[use["toolUseId"]]
        return use["toolUseId"], use["name"], given if as_object(given) == use["input"] else to_json(use["input"])


class PresetsByEstimate(Presets):
    title = "Strands, usage and its own estimate"
    provider = _Estimating


def _only(blocks, kind):
    return [block[kind] for block in blocks if kind in block]


def _joined(blocks):
    return "\n".join(_only(blocks, "text"))
