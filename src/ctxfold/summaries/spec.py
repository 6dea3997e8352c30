"""A summariser from one line of text, for the commands, the settings file and the proxy."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctxfold.errors import CtxfoldError
from ctxfold.summaries.adapters import from_client
from ctxfold.summaries.calls import Summarizer, describe
from ctxfold.summaries.local import LocalModel
from ctxfold.summaries.prompts import Guideline
from ctxfold.summaries.writer import Summaries

# For each provider: its module, its package, and the variables that may hold its key.
_SDKS = {
    "openai": ("openai", "openai", ["OPENAI_API_KEY"]),
    "anthropic": ("anthropic", "anthropic", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
    "google": ("google.genai", "google-genai", ["GOOGLE_API_KEY", "GEMINI_API_KEY"]),
}


def from_spec(
    spec: str,
    url: str | None = None,
    guideline: str | os.PathLike[str] | Guideline | None = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Summaries:
    """`spec` is "openai:MODEL", "anthropic:MODEL", "google:MODEL" or a model's folder; `options` are `Summaries`'s."""
    model = model_from_spec(spec, url, **(params or {}))
    if isinstance(model, LocalModel) and not options.get("window"):
        options["window"] = model.window
    return Summaries(model, guideline=guideline, **options)


def model_from_spec(spec: str, url: str | None = None, **params: Any) -> Summarizer:
    provider, _, model = spec.partition(":")
    if provider in _SDKS and model:
        return from_client(_client(provider, url), model, **params)
    if spec and Path(spec).expanduser().is_dir():
        return LocalModel(Path(spec).expanduser(), **params)
    raise CtxfoldError(
        f"{spec!r} names no model. Write openai:MODEL, anthropic:MODEL, google:MODEL or a model's folder."
    )


def _client(provider: str, url: str | None) -> Any:
    module, package, variables = _SDKS[provider]
    try:
        sdk = importlib.import_module(module)
    except ImportError:
        raise CtxfoldError(f"This summariser needs its provider's SDK: pip install {package}") from None
    settings: dict[str, Any] = {}
    if not any(map(os.environ.get, variables)):
        if not url:
            raise CtxfoldError(f"The summariser has no key. Set {variables[0]}, or give the URL of a local server.")
        settings["api_key"] = "unused"  # a local server needs none, but the SDKs insist
    try:
        if provider == "google":
            return sdk.Client(http_options={"base_url": url} if url else None, **settings)
        return (sdk.OpenAI if provider == "openai" else sdk.Anthropic)(base_url=url, **settings)
    except Exception as error:
        raise CtxfoldError(f"The summariser's client cannot be made. {describe(error)}") from error
