"""Tool definitions of any API, and the notations in which models are shown them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ctxfold.formats.values import either, field
from ctxfold.messages import Json

_SCHEMA_FIELDS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
_SHOWN_BY_TYPE = {"type", "description", "title", "properties", "required", "items", "enum", "const", "default"}
_SHOWN_BY_TYPE |= {"anyOf", "oneOf", "$ref", "$defs", "definitions", "additionalProperties", "$schema", "strict"}


class Function(NamedTuple):
    name: str
    description: str
    parameters: Json


def split_tools(tools: Iterable[Any]) -> tuple[list[Function], list[Any]]:
    """The functions that the tools declare, and the other tools, such as a provider's own."""
    functions, others = [], []
    for tool in _declarations(tools):
        fields = fields_of(tool)
        schema = either(fields, *_SCHEMA_FIELDS)
        if "name" in fields and (schema is not None or fields.get("type", "function") == "function"):
            examples = compact(fields["input_examples"]) if fields.get("input_examples") else ""
            description = str(fields.get("description") or "") + examples
            functions.append(Function(str(fields["name"]), description, fields_of(schema)))
        else:
            others.append(tool)
    return functions, others


def _declarations(tools: Iterable[Any]) -> Iterator[Any]:
    for tool in tools:
        declared = either(tool, "functionDeclarations", "function_declarations")
        yield from declared if isinstance(declared, list) else [field(tool, "function") or tool]


def fields_of(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str, check_circular=False)


def as_json(function: Function) -> str:
    return json.dumps(function._asdict(), ensure_ascii=False, default=str, check_circular=False)


def as_typescript(functions: Iterable[Function]) -> str:
    """OpenAI's notation."""
    types = []
    for name, description, parameters in functions:
        shape = _comment(parameters.get("description")) + _type(parameters, _definitions(parameters))
        argument = f"_: {shape}" if parameters.get("properties") else ""
        types.append(f"{_comment(description)}type {name} = ({argument}) => any;\n\n")
    return f"namespace functions {{\n\n{''.join(types)}}} // namespace functions"


def _definitions(schema: Json) -> Json:
    return dict(fields_of(either(schema, "$defs", "definitions")))


def _comment(text: Any) -> str:
    return "".join(f"// {line.strip()}\n" for line in str(text or "").splitlines() if line.strip())


def _type(schema: Any, unused: Json) -> str:
    """A definition is spelled out where it is first used, which also ends recursion."""
    schema = fields_of(schema)
    if "$ref" in schema:
        name = str(schema["$ref"]).rpartition("/")[2]
        return _type(unused.pop(name), unused) if name in unused else name
    if isinstance(choices := either(schema, "anyOf", "oneOf", "allOf"), list):
        return " | ".join(_type(choice, unused) for choice in choices)
    if isinstance(values := [schema["const"]] if "const" in schema else schema.get("enum"), list):
        return " | ".join(map(compact, values))
    if properties := fields_of(schema.get("properties")):
        required = schema.get("required")
        needed = set(map(str, required)) if isinstance(required, list) else set()
        lines = (_property(name, fields_of(value), name in needed, unused) for name, value in properties.items())
        return f"{{\n{''.join(lines)}}}"
    kind = schema.get("type", "any")
    if kind == "array":
        return f"{_type(schema.get('items'), unused)}[]"
    return " | ".join(map(str, kind)) if isinstance(kind, list) else "number" if kind == "integer" else str(kind)


def _property(name: str, schema: Json, is_required: bool, unused: Json) -> str:
    notes = [f"{key}: {compact(value)}" for key, value in schema.items() if key not in _SHOWN_BY_TYPE]
    notes += [f"default: {compact(schema['default'])}"] if "default" in schema else []
    remark = f" // {', '.join(notes)}" if notes else ""
    label = name if is_required else f"{name}?"
    return f"{_comment(schema.get('description'))}{label}: {_type(schema, unused)},{remark}\n"
