"""Each API's messages, written by hand so that tests do not lean on the code that they test."""

import json

from tests.support.fake_provider import check, reasoning, sign

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def named(calls):
    """A call is an id and a shell command, or an id, a tool and its arguments."""
    return [call if len(call) == 3 else (call[0], "bash", {"command": call[1]}) for call in calls]


class Chat:
    name, field, model = "chat", "messages", "gpt-4o"

    def __init__(self):
        self.successors, self.tools = {}, {}

    def opening(self, system):
        return [{"role": "system", "content": system}]

    def body(self, system, messages):
        tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
        return {"model": self.model, "messages": messages, "tools": tools}

    def user(self, text, image=False):
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
        return {"role": "user", "content": [{"type": "text", "text": text}, picture] if image else text}

    def reply(self, text, calls, thought, sent):
        made = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for id, name, arguments in named(calls)
        ]
        message = {"role": "assistant", "content": text, "reasoning_content": thought, "x_trace": 7}
        return [message | ({"tool_calls": made} if made else {})]

    def results(self, outputs):
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in outputs]

    def is_output(self, message):
        return message["role"] == "tool"

    def problems(self, body):
        return [
            each
            for template in ("qwen", "mistral", "zhipu", "deepseek")
            for each in check("chat", body, template=template)
        ]


class Responses(Chat):
    name, field, model = "responses", "input", "gpt-5"

    def opening(self, system):
        return []

    def body(self, system, messages):
        tools = [{"type": "function", "name": "bash", "parameters": SCHEMA}]
        return {"model": self.model, "instructions": system, "input": messages, "tools": tools}

    def user(self, text, image=False):
        picture = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"}
        return {"role": "user", "content": [{"type": "input_text", "text": text}, picture] if image else text}

    def reply(self, text, calls, thought, sent):
        serial = len(self.successors)
        content = [{"type": "output_text", "text": text, "annotations": []}]
        self.successors[f"rs_{serial}"] = f"msg_{serial}"
        return [
            {"type": "reasoning", "id": f"rs_{serial}", "summary": [], "encrypted_content": "gAAAA" * 20},
            {"type": "message", "id": f"msg_{serial}", "role": "assistant", "status": "completed", "content": content},
            *(
                {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
                | {"arguments": json.dumps(arguments)}
                for id, name, arguments in named(calls)
            ),
        ]

    def results(self, outputs):
        return [{"type": "function_call_output", "call_id": id, "output": text} for id, text in outputs]

    def is_output(self, message):
        return message.get("type") == "function_call_output"

    def problems(self, body):
        return check("responses", body, successors=self.successors)


class Anthropic(Responses):
    name, field, model = "anthropic", "messages", "claude-sonnet-4-5"

    def body(self, system, messages):
        tools = [{"name": "bash", "input_schema": SCHEMA}]
        return {"model": self.model, "max_tokens": 100, "system": system, "messages": messages, "tools": tools}

    def user(self, text, image=False):
        picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
        return {"role": "user", "content": [{"type": "text", "text": text}, picture] if image else text}

    def reply(self, text, calls, thought, sent):
        made = [
            {"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in named(calls)
        ]
        return [{"role": "assistant", "content": [sign(sent, thought), {"type": "text", "text": text}, *made]}]

    def results(self, outputs):
        return [
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in outputs],
            }
        ]

    def is_output(self, message):
        return isinstance(message["content"], list) and message["content"][0]["type"] == "tool_result"

    def problems(self, body):
        return check("anthropic", body)


class Gemini(Responses):
    name, field, model = "gemini", "contents", "gemini-3-pro-preview"

    def body(self, system, messages):
        tools = [{"functionDeclarations": [{"name": "bash", "parameters": SCHEMA}]}]
        return {
            "model": self.model,
            "systemInstruction": {"parts": [{"text": system}]},
            "contents": messages,
            "tools": tools,
        }

    def user(self, text, image=False):
        return {
            "role": "user",
            "parts": [{"text": text}, *[{"inlineData": {"mimeType": "image/png", "data": PIXEL}}] * image],
        }

    def reply(self, text, calls, thought, sent):
        made = [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in named(calls)]
        self.tools = {id: name for id, name, _ in named(calls)}
        for first in made[:1]:
            first["thoughtSignature"] = "c2lnbmVk"
        return [{"role": "model", "parts": [{"text": thought, "thought": True}, {"text": text}, *made]}]

    def results(self, outputs):
        parts = [
            {"functionResponse": {"name": self.tools.get(id, "bash"), "response": {"output": text}}}
            for id, text in outputs
        ]
        return [{"role": "user", "parts": parts}]

    def is_output(self, message):
        return "functionResponse" in message["parts"][0]

    def problems(self, body):
        return check("gemini", body)


class Converse(Responses):
    name, field, model = "converse", "messages", "us.anthropic.claude-sonnet-5-5-v1:0"

    def body(self, system, messages):
        tools = {"tools": [{"toolSpec": {"name": "bash", "inputSchema": {"json": SCHEMA}}}]}
        return {"modelId": self.model, "system": [{"text": system}], "messages": messages, "toolConfig": tools}

    def user(self, text, image=False):
        return {
            "role": "user",
            "content": [{"text": text}, *[{"image": {"format": "png", "source": {"bytes": PIXEL}}}] * image],
        }

    def reply(self, text, calls, thought, sent):
        made = [{"toolUse": {"toolUseId": id, "name": name, "input": given}} for id, name, given in named(calls)]
        return [{"role": "assistant", "content": [reasoning(sent, thought), {"text": text}, *made]}]

    def results(self, outputs):
        content = [{"toolResult": {"toolUseId": id, "content": [{"text": text}]}} for id, text in outputs]
        return [{"role": "user", "content": content}]

    def is_output(self, message):
        return "toolResult" in message["content"][0]

    def problems(self, body):
        return check("converse", body)


DIALECTS = {dialect.name: dialect for dialect in (Chat, Responses, Anthropic, Gemini, Converse)}


def text_in(value):
    """Every string in a message or a list of them."""
    if isinstance(value, dict | list):
        return "\n".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""
