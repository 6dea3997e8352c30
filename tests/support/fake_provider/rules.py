"""What each API refuses in a request."""

from collections import Counter
from itertools import pairwise

from .binding import SEALS, binding_problems, blocks_of
from .converse import as_anthropic, converse_problems
from .features import anthropic_features, responses_features
from .tools import tool_problems

MAX_MARKERS = 4


def check(api, body, *, template=None, binding=True, successors=None):
    """The rules that `body` breaks. `api` is "chat", "responses", "anthropic", "gemini" or "converse".

    `template` adds a Chat server's own rules: "qwen", "mistral", "zhipu" or "deepseek". `binding=False` accepts any
    thinking signature. `successors` maps the id of each Responses reasoning item to that of the item issued after it.
    Gemini's signatures are required when the body's `model` starts with "gemini-3" or "gemini-4", or any call has one.
    """
    try:
        return _check(api, body, template, binding, successors)
    except (TypeError, AttributeError, KeyError, ValueError) as error:
        return [f"The body is malformed: {error!r}"]


def _check(api, body, template, binding, successors):
    field = {"responses": "input", "gemini": "contents"}.get(api, "messages")
    items = body.get(field)
    if api == "responses" and isinstance(items, str):
        return []
    if not items or not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return [f"{field}: a list of at least one message is required"]
    problems = [f"{field}.{i}.{key}: unknown field" for i, item in enumerate(items) for key in item if _is_tag(key)]
    problems += [f"tools: the name {name} is not unique" for name in _repeated(tool_names(body))]
    problems += tool_problems(api, body, tool_names(body), template)
    if api == "chat":
        return [*problems, *_chat(items), *(TEMPLATES[template](body) if template else ())]
    if api == "responses":
        return [*problems, *_responses(body), *responses_features(items), *_successors(items, successors or {})]
    if api == "gemini":
        return [*problems, *_gemini(items), *_gemini_signatures(body)]
    if api == "converse":
        return [*problems, *converse_problems(body), *_check("anthropic", as_anthropic(body), None, binding, None)]
    problems += [*_anthropic(items), *anthropic_features(body), *_markers(body)]
    return [*problems, *(binding_problems(body) if binding else ())]


def tool_names(body):
    names = []
    items = body["input"] if isinstance(body.get("input"), list) else []
    added = [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]
    for tool in [*(body.get("tools") or []), *added]:
        declared = tool.get("functionDeclarations") or tool.get("function_declarations") or [tool.get("function", tool)]
        names += [function["name"] for function in declared if "name" in function]
    specs = [tool["toolSpec"] for tool in (body.get("toolConfig") or {}).get("tools", ()) if "toolSpec" in tool]
    return names + [spec["name"] for spec in specs]


def _is_tag(key):
    return key.startswith("ctxfold") or key in ("priority", "turn_id", "subtask_id")


def _repeated(values):
    return [value for value, times in Counter(values).items() if times > 1]


def _chat(messages):
    waiting = []
    for i, message in enumerate(messages):
        role = message.get("role")
        if role not in ("system", "developer", "user", "assistant", "tool", "function"):
            yield f"messages.{i}: unknown role {role!r}"
        if role == "tool":
            if message.get("tool_call_id") in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                yield f"messages.{i}: a tool message must respond to a preceding message with 'tool_calls'"
            continue
        if waiting:
            yield f"messages.{i}: these tool_call_ids did not have response messages: {waiting}"
        waiting = [call.get("id") for call in message.get("tool_calls") or []]
        if message.get("tool_calls") == []:
            yield f"messages.{i}.tool_calls: empty array"
        if message.get("content") is None and not (waiting or message.get("function_call") or message.get("refusal")):
            yield f"messages.{i}.content: expected a string, got null"
    if waiting:
        yield f"messages: these tool_call_ids did not have response messages: {waiting}"


def _qwen(body):
    roles = [message.get("role") for message in body["messages"]]
    if "system" in roles[1:]:
        yield "System message must be at the beginning."
    if "user" not in roles:
        yield "No user query found in messages."


def _mistral(body):
    messages = body["messages"]
    roles = [message.get("role") for message in messages]
    if ("tool", "user") in pairwise(roles):
        yield "Unexpected role 'user' after role 'tool'"
    turns = [m.get("role") for m in messages[roles[0] == "system" :] if m["role"] != "tool" and not m.get("tool_calls")]
    if any(role != ("user", "assistant")[i % 2] for i, role in enumerate(turns)):
        yield "After the optional system message, conversation roles must alternate user/assistant/user/assistant/..."


def _zhipu(body):
    if next((m.get("role") for m in body["messages"] if m.get("role") != "system"), None) != "user":
        yield "A user message must follow the system prompt."


def _deepseek(body):
    for i, message in enumerate(body["messages"]):
        if body.get("tools") and message.get("tool_calls") and message.get("reasoning_content") is None:
            yield f"messages.{i}: the `reasoning_content` in the thinking mode must be passed back to the API"


TEMPLATES = {"qwen": _qwen, "mistral": _mistral, "zhipu": _zhipu, "deepseek": _deepseek}


def _responses(body):
    items = body["input"]
    on_server = body.get("previous_response_id") or body.get("conversation")
    waiting, background = set(), {item["call_id"] for item in items if item.get("async")}
    yield from (f"Duplicate item found with id {id}" for id in _repeated(i["id"] for i in items if i.get("id")))
    for i, item in enumerate(items):
        kind = item.get("type", "message")
        if kind.endswith("_call_output"):
            if item.get("call_id") not in waiting and not (on_server or (item.get("name") and "call_id" not in item)):
                yield f"input.{i}: No tool call found for function call output with call_id {item.get('call_id')}"
            waiting.discard(item.get("call_id"))
        elif kind.endswith("_call") and "call_id" in item:
            waiting.add(item["call_id"])
        elif kind == "reasoning":
            if body.get("store") is False and not item.get("encrypted_content"):
                yield f"input.{i}: Item with id '{item.get('id')}' not found. Items are not persisted with store=false"
            if not (i + 1 < len(items) and _is_models(items[i + 1])):
                yield f"input.{i}: Item of type 'reasoning' was provided without its required following item."
    yield from (f"No tool output found for function call {id}" for id in sorted(waiting - background))


def _is_models(item):
    return item.get("role") == "assistant" or item.get("type", "").endswith(("_call", "reasoning"))


def _successors(items, successors):
    ids = [None, *(item.get("id") for item in items), None]
    predecessors = {after: before for before, after in successors.items()}
    for before, id, after in zip(ids, ids[1:], ids[2:], strict=False):
        if id in successors and after != successors[id]:
            yield f"Item '{id}' of type 'reasoning' was provided without its required following item."
        if id in predecessors and before != predecessors[id]:
            yield f"Item '{id}' was provided without its required 'reasoning' item: '{predecessors[id]}'."


def _anthropic(messages):
    turns = []  # adjacent messages of one role are one turn
    for i, message in enumerate(messages):
        role, blocks = message.get("role"), blocks_of(message.get("content"))
        if role == "system" and not blocks and message.get("output_config"):
            continue  # it only changes the effort, as Claude Code does after compacting
        yield from (f"messages.{i}: {problem}" for problem in _anthropic_message(role, blocks))
        if turns and turns[-1][1] == role:
            turns[-1][2].extend(blocks)
        else:
            turns.append((i, role, list(blocks)))
    if turns[0][1] != "user" and not any(block.get("type") == "compaction" for block in turns[0][2]):
        yield "messages: the first message must use the user role"
    if turns[-1][1] == "assistant" and not _ids(turns[-1][2], "server_tool_use"):
        yield "messages: this model does not support assistant message prefill"
    everything = [block for _, _, blocks in turns for block in blocks]
    yield from (f"`tool_use` ids must be unique: {id}" for id in _repeated(_ids(everything, "tool_use")))
    yield from _anthropic_order(turns)


def _anthropic_message(role, blocks):
    if role not in ("user", "assistant", "system"):
        yield f"unknown role {role!r}"
    if not blocks:
        yield "all messages must have non-empty content"
    for block in blocks:
        kind = block.get("type")
        inner = block["content"] if kind == "tool_result" and isinstance(block.get("content"), list) else []
        if any(each.get("type") == "text" and not each.get("text", "").strip() for each in [block, *inner]):
            yield "text content blocks must contain non-whitespace text"
        if kind == "tool_use" and not isinstance(block.get("input"), dict):
            yield "tool_use.input: Input should be a valid dictionary"
        if kind in ("tool_use", *SEALS) and role != "assistant":
            yield f"`{kind}` blocks can only be in assistant messages"


def _ids(blocks, kind, field="id"):
    return [block.get(field) for block in blocks if block.get("type") == kind]


def _anthropic_order(turns):
    waiting, on_server, running = [], set(), set()
    for n, (i, role, blocks) in enumerate(turns):
        results = _ids(blocks, "tool_result", "tool_use_id")
        if sorted(id for id in results if id not in running) != sorted(waiting) or (results and role != "user"):
            yield f"messages.{i}: `tool_use` ids {waiting} need `tool_result` blocks immediately after, not {results}"
        if any(block.get("type") != "tool_result" for block in blocks[: len(results)]):
            yield f"messages.{i}: `tool_result` blocks must come before any other content"
        if on_server and role == "user" and len(results) < len(blocks):
            yield f"messages.{i}: only tool results may follow a pending `server_tool_use`"
        if role == "system" and not _may_precede_system(*turns[n - 1][1:]):
            yield f"messages.{i}: a system message must follow a user turn or a server tool's result"
        if role == "user" and n and turns[n - 1][1] == "system":
            yield f"messages.{i}: a system message must come last or precede an assistant turn"
        waiting = _ids(blocks, "tool_use")
        running = running - set(results) | {each["tool_use_id"] for each in blocks if each.get("status") == "running"}
        on_server.update(_ids(blocks, "server_tool_use"), _ids(blocks, "mcp_tool_use"))
        for block in filter(_is_server_result, blocks):
            if block.get("tool_use_id") not in on_server:
                yield f"messages.{i}: `{block['type']}` has no `server_tool_use` before it"
            on_server.discard(block.get("tool_use_id"))
    if waiting:
        yield f"messages: `tool_use` ids were found without `tool_result` blocks immediately after: {waiting}"


def _is_server_result(block):
    return block.get("type", "").endswith("_tool_result")


def _may_precede_system(role, blocks):
    return role == "user" or any(map(_is_server_result, blocks[-1:]))


def _markers(body):
    blocks = [*(body.get("tools") or []), *blocks_of(body.get("system"))]
    for message in body["messages"]:
        for block in blocks_of(message.get("content")):
            inner = block.get("content") if block.get("type") == "tool_result" else None
            blocks += [*(inner if isinstance(inner, list) else []), block]
    marked = [block for block in [*blocks, body] if block.get("cache_control")]
    if len(marked) > MAX_MARKERS:
        yield f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {len(marked)}."
    if any(block.get("type") in SEALS or block.get("text") == "" for block in marked):
        yield "cache_control cannot be set on thinking or on empty text"
    is_short = [block["cache_control"].get("ttl", "5m") == "5m" for block in marked]
    if is_short != sorted(is_short):
        yield "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"


def _field(part, camel):
    snake = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in camel)
    return part.get(camel, part.get(snake))


def _having(content, field):
    return [part for part in content.get("parts") or [] if _field(part, field) is not None]


def _gemini(contents):
    for i, (before, content) in enumerate(zip([{"role": "model"}, *contents], contents, strict=False)):
        calls = [_field(part, "functionCall").get("name") for part in _having(before, "functionCall")]
        results = [_field(part, "functionResponse").get("name") for part in _having(content, "functionResponse")]
        if content.get("role", "user") not in ("user", "model", "function", "tool"):
            yield f"contents.{i}: Please use a valid role: user, model."
        if not content.get("parts"):
            yield f"contents.{i}: contents.parts must not be empty."
        if _having(content, "functionCall") and before.get("role") == "model":
            yield f"contents.{i}: a function call turn must come immediately after a user or function response turn"
        if sorted(calls) != sorted(results):
            yield f"contents.{i}: the function response parts {results} must equal the function call parts {calls}"
    if contents[-1].get("role") == "model":
        yield "contents: requests ending with a model turn are not supported"


def _gemini_signatures(body):
    contents = body["contents"]
    calls = [_having(content, "functionCall") for content in contents]
    is_new = str(body.get("model", "")).removeprefix("models/").startswith(("gemini-3", "gemini-4"))
    if not is_new and not any(_field(part, "thoughtSignature") for step in calls for part in step):
        return
    for i in reversed(range(len(contents))):
        if contents[i].get("role") != "model" and not _having(contents[i], "functionResponse"):
            return
        if calls[i] and not _field(calls[i][0], "thoughtSignature"):
            yield f"contents.{i}: Function call is missing a thought_signature in functionCall parts."
