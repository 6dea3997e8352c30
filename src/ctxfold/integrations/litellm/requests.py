"""What the arguments of a LiteLLM call say: the request, its model's window, and whose it is."""

from __future__ import annotations

import re
from hashlib import sha256
from typing import Any

import litellm

from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import field
from ctxfold.messages import Json
from ctxfold.tokens.models import limits

# The format of each kind of call.
APIS = {
    "acompletion": "chat",
    "responses": "responses",
    "aresponses": "responses",
    "anthropic_messages": "anthropic",
    "agenerate_content": "gemini",
    "agenerate_content_stream": "gemini",
}
# The other arguments are LiteLLM's own, or do not bear on a fit. Some hold keys.
_FIELDS = (
    *("messages", "input", "contents", "system", "instructions", "systemInstruction", "config"),
    *("tools", "functions", "tool_choice", "response_format", "text", "thinking", "output_config"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("previous_response_id", "conversation", "cache_control", "prompt_cache_retention"),
)


def body_of(arguments: Json) -> Json:
    # An Azure deployment's name says nothing of its model.
    model = arguments.get("base_model") or field(arguments.get("model_info"), "base_model") or arguments.get("model")
    given = {name: value for name in _FIELDS if (value := arguments.get(name)) is not None}
    return {"model": model, **{name: value for name, value in given.items() if not isinstance(value, type)}}


def window_of(arguments: Json, model: str) -> int | None:
    """The deployment's own, or else LiteLLM's figure for a model that ctxfold does not know."""
    window = field(arguments.get("model_info"), "max_input_tokens")
    if not window and not limits(model):
        listed = litellm.model_cost.get(model) or litellm.model_cost.get(model.partition("/")[2])
        window = field(listed, "max_input_tokens")
    return window if isinstance(window, int) else None


def owner_of(arguments: Json) -> str | None:
    """On the proxy, the key and then the end user. Elsewhere `user`, if there is one."""
    if (key := _key_of(arguments)) is None:
        if arguments.get("proxy_server_request"):
            raise CtxfoldError("The proxy did not say whose request this is.")
        return arguments.get("user")
    name, user = key.api_key or key.user_id or "", key.end_user_id or arguments.get("user")
    # LiteLLM knows its own keys by this digest. One from a custom login may still be the secret itself.
    digest = name if re.fullmatch("[0-9a-f]{64}", name) else sha256(name.encode()).hexdigest()
    return f"{digest}/{user}" if user else digest


def _key_of(arguments: Json) -> Any:
    """The proxy's record of the caller. A client can write to the metadata too, but only JSON, never an object."""
    records = (field(arguments.get(name), "user_api_key_auth") for name in ("litellm_metadata", "metadata"))
    return next((record for record in records if hasattr(record, "api_key")), None)
