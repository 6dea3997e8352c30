"""Shrinking one tool result, once its original is stored, and reading the original back."""

from __future__ import annotations

import json
import re
from typing import Any

from ctxfold.archive import Head, Link, Scope, encode
from ctxfold.archive.model import digest
from ctxfold.context import Context
from ctxfold.conversation.recall import RECALL, RecallTool
from ctxfold.entries import Entry
from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import field, parsed, to_json
from ctxfold.integrations.mcp.structured import shrink_structured
from ctxfold.messages import Json, Message, Part
from ctxfold.shrink import shrink_with
from ctxfold.shrink.job import Job
from ctxfold.tokens import counter_for

PREFIX = "mcp-"  # of each result's conversation in the archive

_DESCRIPTION = (
    "Read the original of a tool result that was shrunk. Give its `ref`, and `query` for the parts that bear on a "
    "question, `pattern` for matching lines, or neither to read it page by page."
)


class Results:
    """A ref is the hash of what it names, so it holds across restarts and for every proxy on the store."""

    def __init__(self, context: Context, max_tokens: int, tool_name: str) -> None:
        self.tool_name = tool_name
        self._context = context
        self._max_tokens = max_tokens
        self._count = counter_for(context.settings.model or "", tokenizer=context.settings.tokenizer).text

    @property
    def tool(self) -> Json:
        ref = {"type": "string", "description": "As the shrunk result gives it."}
        schema = {"type": "object", "properties": RECALL.parameters["properties"] | {"ref": ref}, "required": ["ref"]}
        hints = {"readOnlyHint": True, "openWorldHint": False}
        return {"name": self.tool_name, "description": _DESCRIPTION, "inputSchema": schema, "annotations": hints}

    def shrunk(self, name: str, arguments: Any, result: Json, schema: Json | bool) -> Json:
        blocks, structured = result.get("content") or [], result.get("structuredContent")
        texts = [text for text in map(_text_for_model, blocks) if text is not None]
        whole = "\n".join(texts)
        job = self._job(Part("call", to_json(arguments or {})).readable)
        if job.fits(whole) and job.fits(to_json(structured)):
            return result
        ref = self._store(name, arguments, "\n".join(texts + _unless_told(structured, texts)))
        mark = f'[Shrunk to excerpts. {self.tool_name} with ref="{ref}" has the rest.]'
        job = job._replace(budget=job.budget - self._count(mark) - 1)
        short = dict(result)
        if structured is not None:
            short["structuredContent"] = shrink_structured(structured, schema, job, mark)
        others = [block for block in blocks if _text_for_model(block) is None]
        if job.fits(whole):
            is_cut = short.get("structuredContent") is not structured
            return short | {"content": [*blocks, {"type": "text", "text": mark}]} if is_cut else result
        return short | {"content": [{"type": "text", "text": f"{mark}\n{job.shrink(whole, job.budget)}"}, *others]}

    def recall(self, arguments: Any) -> Json:
        try:
            text, is_error = self._read(arguments if isinstance(arguments, dict) else {}), False
        except CtxfoldError as error:
            text, is_error = str(error), True
        return {"content": [{"type": "text", "text": text}], "isError": is_error, "resultType": "complete"}

    def _job(self, query: str) -> Job:
        def shrink(text: str, job: Job) -> str:
            return shrink_with(text, job.budget, job.query, job.count, job.embedder)

        return Job(self._max_tokens, query, self._count, self._context.settings.embedder, shrink)

    def _store(self, name: str, arguments: Any, text: str) -> str:
        call = {"id": "call", "type": "function", "function": {"name": name, "arguments": to_json(arguments or {})}}
        asked = encode({"role": "assistant", "content": None, "tool_calls": [call]})
        answer = encode({"role": "tool", "tool_call_id": "call", "content": text})
        first, tip = digest(asked), digest(asked + answer)
        scope = self._scope(ref := tip[:6].hex())
        links = [Link(first, b"", asked), Link(tip, first, answer)]
        self._context.archive.commit(scope, links, Head(scope, tip, len(links), "chat"))
        return ref

    def _read(self, arguments: Json) -> str:
        archive, ref = self._context.archive, str(arguments.get("ref", "")).strip('#" ')
        if not (heads := archive.heads(*self._scope(ref))):
            raise CtxfoldError("No result is stored under that `ref`. Copy it from the shrunk result, or call again.")
        text: str = archive.history(heads[0])[-1]["content"]
        if (query := arguments.get("query")) and not arguments.get("pattern"):
            return self._job(str(query)).shrink(text, self._max_tokens)
        history = [Entry(Message.of_text("tool", text), 0, 0, "0")]
        page = RecallTool(history, lambda *_: [], self._count, self._max_tokens).run(arguments | {"ref": "0"})
        return re.sub("(?m)^#0 ", "", page) if arguments.get("pattern") else page

    def _scope(self, ref: str) -> Scope:
        return Scope(self._context.scope.owner, PREFIX + ref)


def _text_for_model(block: Json) -> str | None:
    if "assistant" not in (field(block.get("annotations"), "audience") or ["assistant"]):
        return None
    if (text := field(block.get("resource"), "text")) is not None:
        return f"{block['resource'].get('uri')}\n{text}"
    return block.get("text") if block.get("type") == "text" else None


def _unless_told(structured: Any, texts: list[str]) -> list[str]:
    """Structured content, by lines, unless the text repeats it as servers are asked to do."""
    values = [structured, *(structured.values() if isinstance(structured, dict) and len(structured) == 1 else ())]
    as_values = list(map(parsed, texts))
    if structured is None or any(told in (texts, as_values) for value in values for told in (value, [value])):
        return []
    return [json.dumps(structured, ensure_ascii=False, indent=1)]
