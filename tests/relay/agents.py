"""A tool-using agent on each official SDK, which keeps its history as that SDK's users do."""

import json
from collections import defaultdict

import anthropic
import openai
from google import genai
from google.genai import types

APIS = ["chat", "responses", "anthropic", "gemini"]
SYSTEM = "You are a careful engineer."
READ = {"name": "read", "description": "Read a file."}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
STRICT = {"parameters": {**SCHEMA, "additionalProperties": False}, "strict": True}


class Agent:
    """`step()` asks once, runs the calls with `tool(path)`, and returns them as (name, arguments) pairs."""

    def __init__(self, client, tool, stream=False, task="Read every file, then report."):
        self.client, self.tool, self.stream = client, tool, stream
        self.history = [self.user(task)]
        self.said = ""
        self.input_tokens = 0

    def user(self, text):
        return {"role": "user", "content": text}


class ChatAgent(Agent):
    @staticmethod
    def connect(url, key="key", is_async=False, **options):
        sdk = openai.AsyncOpenAI if is_async else openai.OpenAI
        return sdk(base_url=f"{url}/v1", api_key=key, max_retries=0, **options)

    @property
    def request(self):
        tools = [{"type": "function", "function": {**READ, **STRICT}}]
        return {"model": "gpt-4o", "messages": [{"role": "system", "content": SYSTEM}, *self.history], "tools": tools}

    def step(self):
        if not self.stream:
            return self.take(self.client.chat.completions.create(**self.request))
        with self.client.chat.completions.stream(**self.request, stream_options={"include_usage": True}) as stream:
            return self.take(stream.get_final_completion())

    async def astep(self):
        completions = self.client.chat.completions
        if not self.stream:
            return self.take(await completions.create(**self.request))
        async with completions.stream(**self.request, stream_options={"include_usage": True}) as stream:
            return self.take(await stream.get_final_completion())

    def take(self, reply):
        message = reply.choices[0].message
        self.said, self.input_tokens = message.content or "", reply.usage.prompt_tokens
        self.history.append(message)
        calls = [
            (call.id, call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or []
        ]
        self.history += [{"role": "tool", "tool_call_id": id, "content": self.tool(**args)} for id, _, args in calls]
        return [call[1:] for call in calls]


class ResponsesAgent(Agent):
    connect = staticmethod(ChatAgent.connect)

    @property
    def request(self):
        tools = [{"type": "function", **READ, "parameters": SCHEMA}]
        return {"model": "gpt-5", "instructions": SYSTEM, "input": self.history, "tools": tools, "store": False}

    def step(self):
        if not self.stream:
            return self.take(self.client.responses.create(**self.request))
        with self.client.responses.stream(**self.request) as stream:
            return self.take(stream.get_final_response())

    async def astep(self):
        if not self.stream:
            return self.take(await self.client.responses.create(**self.request))
        async with self.client.responses.stream(**self.request) as stream:
            return self.take(await stream.get_final_response())

    def take(self, reply):
        self.said, self.input_tokens = reply.output_text, reply.usage.input_tokens
        self.history += reply.output
        calls = [(c.call_id, c.name, json.loads(c.arguments)) for c in reply.output if c.type == "function_call"]
        for id, _, arguments in calls:
            self.history.append({"type": "function_call_output", "call_id": id, "output": self.tool(**arguments)})
        return [call[1:] for call in calls]


class AnthropicAgent(Agent):
    model = "claude-opus-5-5"  # which binds its thinking to the prefix

    @staticmethod
    def connect(url, key="key", is_async=False, **options):
        sdk = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
        return sdk(base_url=url, api_key=key, max_retries=0, **options)

    @property
    def request(self):
        return {
            "model": self.model,
            "max_tokens": 2000,
            "system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
            "thinking": {"type": "adaptive"},
            "messages": self.history,
            "tools": [{**READ, "input_schema": SCHEMA}],
        }

    def step(self):
        if not self.stream:
            return self.take(self.client.messages.create(**self.request))
        with self.client.messages.stream(**self.request) as stream:
            return self.take(stream.get_final_message())

    async def astep(self):
        if not self.stream:
            return self.take(await self.client.messages.create(**self.request))
        async with self.client.messages.stream(**self.request) as stream:
            return self.take(await stream.get_final_message())

    def take(self, reply):
        usage = reply.usage
        self.said = "".join(block.text for block in reply.content if block.type == "text")
        self.input_tokens = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
        self.history.append({"role": "assistant", "content": reply.content})
        if calls := [block for block in reply.content if block.type == "tool_use"]:
            results = [{"type": "tool_result", "tool_use_id": c.id, "content": self.tool(**c.input)} for c in calls]
            self.history.append(self.user(results))
        return [(call.name, call.input) for call in calls]


class GeminiAgent(Agent):
    @staticmethod
    def connect(url, key="key", is_async=False, default_headers=None):
        return genai.Client(api_key=key, http_options={"base_url": url, "headers": default_headers})

    def user(self, text):
        return types.UserContent(text)

    @property
    def request(self):
        tools = [{"function_declarations": [{**READ, "parameters_json_schema": SCHEMA}]}]
        config = {"system_instruction": SYSTEM, "tools": tools, "automatic_function_calling": {"disable": True}}
        return {"model": "gemini-3-pro-preview", "contents": self.history, "config": config}

    def step(self):
        if not self.stream:
            return self.take([self.client.models.generate_content(**self.request)])
        return self.take(list(self.client.models.generate_content_stream(**self.request)))

    async def astep(self):
        models = self.client.aio.models
        if not self.stream:
            return self.take([await models.generate_content(**self.request)])
        return self.take([chunk async for chunk in await models.generate_content_stream(**self.request)])

    def take(self, chunks):
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        self.said = "".join(part.text for part in parts if part.text and not part.thought)
        self.input_tokens = chunks[-1].usage_metadata.prompt_token_count
        self.history.append(types.ModelContent(parts))
        if calls := [part.function_call for part in parts if part.function_call]:
            answer = types.Part.from_function_response
            self.history.append(
                self.user([answer(name=c.name, response={"output": self.tool(**c.args)}) for c in calls])
            )
        return [(call.name, call.args) for call in calls]


class ConverseAgent(Agent):
    """On boto3, which needs the fake's cloud."""

    def user(self, text):
        return {"role": "user", "content": [{"text": text}]}

    @property
    def request(self):
        return {
            "modelId": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "system": [{"text": SYSTEM}, {"cachePoint": {"type": "default"}}],
            "messages": self.history,
            "toolConfig": {"tools": [{"toolSpec": {**READ, "inputSchema": {"json": SCHEMA}}}]},
        }

    def step(self):
        if not self.stream:
            return self.take(self.client.converse(**self.request)["output"]["message"]["content"])
        blocks = defaultdict(lambda: defaultdict(str))
        for event in self.client.converse_stream(**self.request)["stream"]:
            [payload] = event.values()
            for kind, piece in (payload.get("start") or payload.get("delta") or {}).items():
                for name, text in ({kind: piece} if kind == "text" else piece).items():
                    blocks[payload["contentBlockIndex"], kind][name] += text
        assert [index for index, _ in blocks] == list(range(len(blocks)))
        return self.take([self.block(kind, dict(fields)) for (_, kind), fields in blocks.items()])

    def block(self, kind, fields):
        if kind == "toolUse":
            return {kind: fields | {"input": json.loads(fields["input"])}}
        return fields if kind == "text" else {kind: {"reasoningText": fields}}

    def take(self, content):
        self.said = "".join(block.get("text", "") for block in content)
        self.history.append({"role": "assistant", "content": content})
        if calls := [block["toolUse"] for block in content if "toolUse" in block]:
            results = [{"toolUseId": c["toolUseId"], "content": [{"text": self.tool(**c["input"])}]} for c in calls]
            self.history.append({"role": "user", "content": [{"toolResult": result} for result in results]})
        return [(call["name"], call["input"]) for call in calls]


AGENTS = {"chat": ChatAgent, "responses": ResponsesAgent, "anthropic": AnthropicAgent, "gemini": GeminiAgent}
