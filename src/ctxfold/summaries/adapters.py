"""Summarisers around the providers' SDK clients. They send one user message of plain text, which any server takes."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.formats import read_usage
from ctxfold.tokens.models import limits

ANTHROPIC_MAX_TOKENS = 4096


class Reply(str):
    """A reply's text, with the tokens that the provider billed."""

    input_tokens = 0
    output_tokens = 0

    @classmethod
    def of(cls, text: str | None, usage: Any, cut_off: bool) -> Reply:
        # The line that the output limit cut may say the opposite of what was meant.
        reply = cls((text or "").rpartition("\n")[0] if cut_off else text or "")
        with suppress(CtxfoldError):  # some servers report none, and the tokens are then counted here
            billed = read_usage(usage)
            reply.input_tokens, reply.output_tokens = billed.input, billed.output
        return reply


class _Api(NamedTuple):
    name: str
    send: Callable[..., Any]
    read: Callable[[Any], Reply]


@dataclass(frozen=True, repr=False)
class Adapter:
    client: Any
    model: str
    api: _Api
    params: dict[str, Any] = field(default_factory=dict)

    def __call__(self, prompt: str) -> str | Awaitable[str]:
        response = self.api.send(self.client, self.model, prompt, **self.params)
        return self._read_later(response) if isinstance(response, Awaitable) else self.api.read(response)

    def __repr__(self) -> str:
        return self.ctxfold_name  # without the client, which holds a key

    @property
    def ctxfold_name(self) -> str:
        return f"{self.api.name}:{self.model}"

    @property
    def window(self) -> int | None:
        return known.max_input if (known := limits(self.model)) else None

    async def _read_later(self, response: Awaitable[Any]) -> str:
        return self.api.read(await response)


def from_client(client: Any, model: str, **params: Any) -> Adapter:
    """A summariser around an OpenAI-compatible, Anthropic or Google client, sync or async.

    `params`, such as `temperature`, go into every request.
    """
    if hasattr(getattr(client, "chat", None), "completions"):
        return Adapter(client, model, _Api("openai", _send_chat, _read_chat), params)
    if hasattr(getattr(client, "messages", None), "create"):
        return Adapter(client, model, _Api("anthropic", _send_anthropic, _read_anthropic), params)
    if hasattr(getattr(client, "models", None), "generate_content"):
        return Adapter(client, model, _Api("google", _send_google, _read_google), params)
    raise CtxfoldError(
        f"{type(client).__name__} is not an OpenAI, Anthropic or Google client. Pass a function instead."
    )


def _send_chat(client: Any, model: str, prompt: str, **params: Any) -> Any:
    return client.chat.completions.create(model=model, messages=[{"role": "user", "content": prompt}], **params)


def _read_chat(response: Any) -> Reply:
    choice = response.choices[0]
    return Reply.of(choice.message.content, response.usage, choice.finish_reason == "length")


def _send_anthropic(client: Any, model: str, prompt: str, **params: Any) -> Any:
    params.setdefault("max_tokens", ANTHROPIC_MAX_TOKENS)
    return client.messages.create(model=model, messages=[{"role": "user", "content": prompt}], **params)


def _read_anthropic(response: Any) -> Reply:
    text = "".join(block.text for block in response.content if block.type == "text")
    return Reply.of(text, response.usage, response.stop_reason == "max_tokens")


def _send_google(client: Any, model: str, prompt: str, **params: Any) -> Any:
    return client.models.generate_content(model=model, contents=prompt, config=params or None)


def _read_google(response: Any) -> Reply:
    cut_off = any(candidate.finish_reason == "MAX_TOKENS" for candidate in response.candidates or ())
    return Reply.of(response.text, response.usage_metadata, cut_off)
