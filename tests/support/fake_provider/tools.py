"""What each API refuses in a request's tools, and in its choice among them."""

MOST = {"chat": 128, "gemini": 512}


def tool_problems(api, body, names, template=None):
    if len(names) > MOST.get(api, len(names)):
        yield f"Invalid 'tools': array too long. Expected an array with maximum length {MOST[api]}."
    yield from (f"tool_choice: {name} is not among the tools" for name in _chosen(body) if name not in names)
    if api == "chat":
        yield from _strictness([tool["function"] for tool in body.get("tools") or [] if "function" in tool], template)


def _chosen(body):
    config = body.get("toolConfig") or {}
    choice = body.get("tool_choice") or config.get("toolChoice")
    if isinstance(choice, dict):
        listed = choice.get("allowed_tools", choice).get("tools") or [choice]
        yield from filter(None, [(each.get("function") or each.get("tool") or each).get("name") for each in listed])
    yield from (config.get("functionCallingConfig") or {}).get("allowedFunctionNames") or []


def _strictness(functions, template):
    if template == "deepseek" and len({bool(function.get("strict")) for function in functions}) > 1:
        yield "Tools with mixed values for 'strict' are not allowed."
    for function in functions:
        schema = function.get("parameters") or {}
        is_all_required = set(schema.get("required", [])) == set(schema.get("properties", []))
        if function.get("strict") and schema and not (is_all_required and schema.get("additionalProperties") is False):
            yield f"Invalid schema for function '{function['name']}': a strict one is closed, with all fields required."
