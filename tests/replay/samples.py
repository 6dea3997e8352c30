"""A small run, and the files that each kind of agent would save it in."""

import json
from datetime import UTC, datetime

from ctxfold import count_tokens
from tests.support.runs import SYSTEM, TASK, call, output, result, user


def forgetful(count=30, lines=12):
    """A Chat run in which each call names something that was shown only in the result of ten steps before."""
    messages = [{"role": "system", "content": SYSTEM}, user(TASK)]
    for step in range(count):
        wanted = f"table_{step - 10:03}x" if step >= 10 else "none"
        messages += [
            call(f"c{step}", arguments={"command": f"inspect {wanted}"}),
            result(f"c{step}", f"Error: table_{step:03}x has no index\n{output('ok', lines)}"),
        ]
    return messages


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def text(words):
    return {"type": "text", "text": words}


def use(id):
    return {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": f"cat {id}.txt"}}


def answer(id):
    return {"type": "tool_result", "tool_use_id": id, "content": output(id)}


def asked(uuid, parent, content, **more):
    message = {"role": "user", "content": content}
    return {"type": "user", "uuid": uuid, "parentUuid": parent, "isSidechain": False, "message": message, **more}


def replied(uuid, parent, block, reply=None, model="claude-sonnet-4-5", **more):
    message = {"id": reply or f"msg_{uuid}", "role": "assistant", "model": model, "content": [block], "usage": {}}
    return {"type": "assistant", "uuid": uuid, "parentUuid": parent, "isSidechain": False, "message": message, **more}


def rollout(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def said(role, words):
    content = [{"type": "output_text" if role == "assistant" else "input_text", "text": words}]
    return rollout("response_item", type="message", role=role, content=content)


def claude_code(count=8):
    records = [{"type": "summary", "summary": "An export", "leafUuid": "r0"}, asked("r-1", None, TASK)]
    for step in range(count):
        records += [
            replied(f"t{step}", f"r{step - 1}", text("I will look. 我来看看。"), f"msg_{step}"),
            replied(f"u{step}", f"t{step}", use(f"c{step}"), f"msg_{step}"),
            asked(f"r{step}", f"u{step}", [answer(f"c{step}")]),
        ]
    return records


def stamp(seconds):
    return datetime.fromtimestamp(1_767_225_600 + seconds, UTC).isoformat().replace("+00:00", "Z")


def metered(count=8, fixed=0, pauses=(), lifetime=300, rows=12, states_lifetime=True, model="claude-sonnet-4-5"):
    """A Claude Code log with the usage that Anthropic would report. `pauses` are seconds, by the call that follows."""
    records, messages, now, cached = [asked("r-1", None, TASK, timestamp=stamp(0))], [user(TASK)], 0, 0
    for step in range(count):
        now += (pause := dict(pauses).get(step, 10))
        tokens = fixed + count_tokens(messages, "claude-sonnet-4-5", format="anthropic")
        read = cached if pause <= lifetime else 0
        usage = {"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": tokens - read}
        if states_lifetime:
            usage["cache_creation"] = {f"ephemeral_{'1h' if lifetime > 300 else '5m'}_input_tokens": tokens - read}
        block = use(f"c{step}") | {"input": {"command": f"inspect table_{max(step - 1, 0):03}x"}}
        outcome = answer(f"c{step}") | {"content": f"table_{step:03}x\n{output(f'c{step}', rows)}"}
        records += [
            replied(f"u{step}", f"r{step - 1}", block, model=model, timestamp=stamp(now)),
            asked(f"r{step}", f"u{step}", [outcome], timestamp=stamp(now)),
        ]
        records[-2]["message"]["usage"], cached = usage | {"output_tokens": 50}, tokens
        messages += [{"role": "assistant", "content": [block]}, user([outcome])]
    return records


def counted(tokens, cached=0):
    usage = {"input_tokens": tokens, "cached_input_tokens": cached, "output_tokens": 9}
    return rollout("event_msg", type="token_count", info={"last_token_usage": usage, "total_token_usage": usage})


def codex(count=8):
    records = [
        rollout("session_meta", id="s1", base_instructions={"text": SYSTEM}),
        said("user", "<environment_context>\n<cwd>/srv</cwd>\n</environment_context>"),
        said("user", TASK),
        rollout("turn_context", model="gpt-5-codex"),
    ]
    for step in range(count):
        records += [
            rollout("response_item", type="reasoning", summary=[], content=None, encrypted_content="gAAAA" * 20),
            rollout("response_item", type="function_call", name="shell", arguments="{}", call_id=f"c{step}"),
            rollout("event_msg", type="token_count", info=None),
            counted(250 + 150 * step, 150 * step),
            rollout("response_item", type="function_call_output", call_id=f"c{step}", output=output(f"c{step}")),
        ]
    return records


def swe_agent(count=8):
    history = [message | {"agent": "main", "message_type": "action"} for message in forgetful(count)]
    for entry in history:
        if entry["role"] == "tool":
            entry["tool_call_ids"] = [entry.pop("tool_call_id")]
    config = json.dumps({"agent": {"model": {"name": "gpt-4o"}}})
    return [{"trajectory": [], "history": history, "info": {}, "replay_config": config}]


def mini_swe_agent(count=8):
    messages = [message | {"extra": {"cost": 0.1}} for message in forgetful(count)]
    info = {"config": {"model": {"model_name": "gpt-4o"}}}
    return [{"info": info, "messages": [*messages, {"role": "exit"}], "trajectory_format": "mini-swe-agent-1.1"}]


def requests(count=8):
    return [{"model": "gpt-4o", "messages": forgetful(count + more)[more:]} for more in range(2)]


KINDS = {kind.__name__: kind for kind in (forgetful, requests, claude_code, metered, codex, swe_agent, mini_swe_agent)}
