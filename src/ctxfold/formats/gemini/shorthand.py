"""Spells out the shorthand that Google's SDK accepts: strings, loose parts, files, images and Python functions."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from itertools import groupby, repeat
from operator import contains
from typing import Any

from ctxfold.formats.base import tools_of
from ctxfold.formats.values import field, plain, wrong
from ctxfold.messages import Json


def contents(given: Any) -> Sequence[Any]:
    """A list of turns. One that needs no spelling out is returned itself."""
    items = given if isinstance(given, list | tuple) else [given]
    if _are_turns(items):
        return items
    turns: list[Any] = []
    for role, run in groupby(items, _role_if_loose):
        if role:
            turns.append({"role": role, "parts": [_part(item) for item in run]})
        else:
            turns += [{"role": "user", "parts": list(map(_part, one))} if isinstance(one, list) else one for one in run]
    return turns


def tools(given: Any) -> Sequence[Json]:
    listed = given if isinstance(given, list | tuple) else [given]
    return tools_of({"tools": plain([_declared(tool) if callable(tool) else tool for tool in listed])})


def _are_turns(items: Sequence[Any]) -> bool:
    """This runs on every request, so it keeps its loops out of Python where it can."""
    models = (kinds := set(map(type, items))) - {dict}
    dicts = () if dict not in kinds else [item for item in items if type(item) is dict] if models else items
    are_contents = all("parts" in getattr(model, "model_fields", ()) for model in models)
    return are_contents and all(map(contains, dicts, repeat("parts")))


def _is_turn(item: Any) -> bool:
    if isinstance(item, dict):
        return not item or "parts" in item or "role" in item or "type" in item
    return hasattr(item, "parts")


def _role_if_loose(item: Any) -> str:
    if isinstance(item, list) or _is_turn(item):
        return ""
    return "model" if field(item, "function_call") or field(item, "functionCall") else "user"


def _part(item: Any) -> Any:
    if isinstance(item, str):
        return {"text": item}
    if isinstance(item, dict) or hasattr(item, "inline_data"):
        return item
    if hasattr(item, "uri") or hasattr(item, "getpixel"):
        return _sdk().UserContent(parts=item).parts[0]
    raise wrong('Each item of "contents"', "a turn, a part or a string", item)


def _declared(function: Any) -> Json:
    return {"functionDeclarations": [_sdk().FunctionDeclaration.from_callable_with_api_option(callable=function)]}


def _sdk() -> Any:
    return import_module("google.genai.types")
