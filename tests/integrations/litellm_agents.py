"""An agent's loop in each API, for LiteLLM's SDK and its proxy."""

import re

from tests.integrations.frameworks import SYSTEM, read
from tests.support.fake_provider import Call, Reply

BUDGET, PAGES = 4_000, 10
SCHEMA = {"type": "object", "properties": {"book": {"type": "string"}, "page": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "description": "Read a page.", "parameters": SCHEMA}}]
# Without these, LiteLLM fetches data as it loads, and reads a .env file.
OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_TELEMETRY_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    **{
        f"LITELLM_LOCAL_{data}": "True"
        for data in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    },
}


def reader(asked):
    done = max(map(int, re.findall(r"End of page (\d+)", asked.text)), default=0)
    thinking = f"Thinking after page {done}." if "thinking" in asked.body else ""
    if done >= PAGES:
        return Reply("All read.", thinking=thinking)
    return Reply("Reading on.", (Call("read", {"book": "alpha", "page": done + 1}),), thinking)


def audit(ask):
    """Runs a Chat agent to its end. `ask(history)` returns the reply's message."""
    history = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Audit alpha."}]
    for page in range(1, PAGES + 2):
        history.append(message := ask(history))
        for call in message.tool_calls or ():
            history.append({"role": "tool", "tool_call_id": call.id, "content": read("alpha", page)})
    assert message.content == "All read."
    return history


def talk(pages=PAGES, book="alpha"):
    """A history of plain turns, which Chat, Responses and Anthropic Messages all take."""
    turns = [("user", f"Audit {book}.")]
    for page in range(1, pages + 1):
        turns += [("assistant", read(book, page)), ("user", "Go on.")]
    return [{"role": role, "content": content} for role, content in turns]
