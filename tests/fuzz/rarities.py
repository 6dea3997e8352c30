"""What the random agent never sends: whole rounds, and fields of the body, that each API accepts."""

import json

from tests.support.dialects import PIXEL
from tests.support.runs import assistant, call, output, result, user

LONG = output("report", 30)
IMAGE_URL = f"data:image/png;base64,{PIXEL}"
MARK = {"cache_control": {"type": "ephemeral"}}
POINT = {"cachePoint": {"type": "default"}}
TEXT = {"type": "text", "text": LONG}
SCHEMA = {
    "type": "object",
    "description": "Find rows.",
    "required": ["kind"],
    "$defs": {"day": {"type": "string", "format": "date"}},
    "properties": {
        "kind": {"type": "string", "enum": ["new", "old"], "default": "new", "description": "Which rows."},
        "days": {"type": "array", "items": {"$ref": "#/$defs/day"}},
        "limit": {"anyOf": [{"type": "integer"}, {"type": ["string", "null"]}]},
        "where": {"type": "object", "properties": {"id": {"oneOf": [{"const": 1}]}}},
    },
}
FIND = {"name": "find", "description": "Search the table.", "parameters": SCHEMA}


def said(role, *blocks, field="content"):
    return {"role": role, field: list(blocks)}


def turn(role, *parts):
    return said(role, *parts, field="parts")


def asking(*blocks):
    return [assistant("Show me."), said("user", *blocks)]


def used(id, kind="tool_use"):
    return {"type": kind, "id": id, "name": "find", "input": {"query": LONG[:200]}}


def answered(id, content, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def items(kind, fields, output):
    return [{"type": kind, "call_id": kind, **fields}, {"type": f"{kind}_output", "call_id": kind, "output": output}]


PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
BLOB = {"inline_data": {"mime_type": "image/png", "data": PIXEL}}

ROUNDS = {
    "chat": [
        [
            {"role": "assistant", "content": None, "function_call": {"name": "find", "arguments": "{}"}},
            {"role": "function", "name": "find", "content": LONG},
        ],
        [
            {
                "role": "assistant",
                "tool_calls": [{"id": "c", "type": "custom", "custom": {"name": "sql", "input": LONG}}],
            },
            result("c", [TEXT | MARK]),
        ],
        [{"role": "assistant", "content": None, "refusal": "I cannot."}, user("Always use UTC.") | {"name": "ann"}],
        [call("d") | {"reasoning_details": [{"format": "anthropic-claude-v1", "text": LONG}]}, result("d", "")],
        [
            call("e", "f"),
            result("f", json.dumps([SCHEMA] * 9)),
            result("e", LONG),
            {"role": "system", "content": "Go."},
        ],
        asking(TEXT, {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}}),
        asking({"type": "input_audio", "input_audio": {"data": PIXEL, "format": "wav"}}),
        asking({"type": "file", "file": {"filename": "a.pdf", "file_data": PIXEL}}, {"type": "novel", "data": LONG}),
    ],
    "responses": [
        items("custom_tool_call", {"name": "sql", "input": LONG}, [{"type": "input_text", "text": LONG}]),
        items("computer_call", {"action": {"type": "click"}}, {"type": "computer_screenshot", "image_url": IMAGE_URL}),
        items("shell_call", {"action": {"commands": ["ls"]}}, [{"stdout": LONG, "stderr": "", "outcome": {}}]),
        items("apply_patch_call", {"operation": {"type": "create_file", "path": "a.py", "diff": LONG}}, "Done."),
        [{"type": "web_search_call", "id": "ws", "action": {"query": "rows"}}, assistant(LONG), user("Go on.")],
        [
            {"type": "mcp_approval_request", "id": "ask", "name": "find", "arguments": "{}", "server_label": "db"},
            {"type": "mcp_approval_response", "approval_request_id": "ask", "approve": True},
            {"type": "mcp_call", "id": "mcp", "name": "find", "arguments": "{}", "output": LONG},
        ],
        [{"type": "item_reference", "id": "old"}, {"role": "developer", "content": "Be brief."}, user("Why?")],
        [{"type": "compaction", "id": "cmp", "encrypted_content": PIXEL}, user("Go on.")],
        asking({"type": "input_file", "file_id": "file-1"}, {"type": "input_text", "text": LONG}),
    ],
    "anthropic": [
        [said("assistant", used("a")), said("user", answered("a", [TEXT, PICTURE], is_error=True), TEXT | MARK)],
        [
            said("assistant", used("b")),
            said("assistant", used("c")),
            said("user", answered("b", []), answered("c", LONG)),
        ],
        [
            said("assistant", used("s", "server_tool_use"), answered("s", [TEXT], type="web_search_tool_result"), TEXT),
            user("Never guess."),
        ],
        [
            said("assistant", used("t", "server_tool_use"), used("u") | {"caller": {"type": "code_execution"}}),
            said("user", answered("u", LONG)),
            said("assistant", answered("t", {"stdout": LONG}, type="code_execution_tool_result")),
            user("Go on."),
        ],
        [said("assistant", {"type": "compaction", "content": LONG}, TEXT), user("Go on.")],
        [assistant("Done."), user("Next."), {"role": "system", "content": "Be brief."}],
        asking({"type": "document", "title": "Rows", "source": {"type": "text", "data": LONG}}, TEXT | MARK),
        asking({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PIXEL}}),
    ],
    "converse": [
        [
            said("assistant", {"toolUse": {"toolUseId": "a", "name": "find", "input": {}}}),
            said(
                "user",
                {"toolResult": {"toolUseId": "a", "content": [{"json": [SCHEMA] * 9}], "status": "error"}},
                POINT,
            ),
        ],
        [
            said("assistant", {"citationsContent": {"content": [{"text": LONG}], "citations": []}}),
            said("user", {"guardContent": {"text": {"text": LONG}}}),
        ],
        [
            said("assistant", {"text": "Show me."}),
            said("user", {"document": {"name": "Rows", "source": {"text": LONG}}}, {"text": "Never guess."}),
        ],
    ],
    "gemini": [
        [
            turn("model", {"function_call": {"id": "a", "name": "find", "args": {}}, "thought_signature": PIXEL}),
            turn("user", {"function_response": {"name": "find", "response": {"rows": [LONG]}, "parts": [BLOB]}}),
        ],
        [
            turn("model", {"executableCode": {"code": LONG}}, {"codeExecutionResult": {"output": LONG}}),
            {"parts": [{"text": "Never guess."}]},
        ],
        [
            turn("model", {"text": LONG, "thoughtSignature": PIXEL}, BLOB),
            turn("user", {"fileData": {"fileUri": "files/a", "mimeType": "audio/wav"}}, {"text": LONG}),
        ],
    ],
}

FIELDS = {
    "chat": [
        {"tools": [{"type": "function", "function": FIND}, {"type": "custom", "custom": {"name": "sql"}}]},
        {"functions": [FIND], "max_tokens": 50},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "rows", "schema": SCHEMA}}},
        {"model": "gpt-5", "tool_choice": {"type": "function", "function": {"name": "bash"}}},
        {"model": "deepseek-chat"},
    ],
    "responses": [
        {"tools": [{"type": "function", **FIND}, {"type": "web_search"}], "max_output_tokens": 50},
        {"tools": [{"type": "namespace", "name": "db", "tools": [{"type": "function", **FIND}]}]},
        {"text": {"format": {"type": "json_schema", "name": "rows", "schema": SCHEMA}}, "store": False},
        {"reasoning": {"effort": "low", "context": "all_turns"}, "tool_choice": "required"},
    ],
    "anthropic": [
        {"tools": [{"name": "find", "input_schema": SCHEMA, **MARK}, {"type": "bash_20250124", "name": "bash"}]},
        {"thinking": {"type": "enabled", "budget_tokens": 1024}, "tool_choice": {"type": "any"}},
        {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}, **MARK},
        {"context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}},
        {"system": [{"type": "text", "text": "Be exact.", **MARK}]},
    ],
    "converse": [
        {"system": [{"text": "Be exact."}, POINT], "inferenceConfig": {"maxTokens": 50}},
        {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}, POINT], "toolChoice": {"any": {}}}},
    ],
    "gemini": [
        {"tools": [{"function_declarations": [FIND]}, {"googleSearch": {}}]},
        {"generationConfig": {"maxOutputTokens": 50, "responseSchema": SCHEMA, "mediaResolution": "LOW"}},
        {"model": "models/gemini-2.5-pro", "config": {"system_instruction": "Be exact."}},
    ],
}
