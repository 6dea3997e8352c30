"""Getting in front of `completion` and `acompletion`, however the program has imported them.

LiteLLM shows callbacks no synchronous request, no positional argument, and no way to try again. But both functions
look up their implementations on each call, so those can be wrapped.
"""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import litellm

from ctxfold.messages import Json


@runtime_checkable
class Interceptor(Protocol):
    def fold_completion(self, send: Callable[..., Any], arguments: Json) -> Any: ...

    async def fold_acompletion(self, send: Callable[..., Any], arguments: Json) -> Any: ...


@functools.cache
def install() -> None:
    """Calls pass through unchanged unless an interceptor is among LiteLLM's callbacks."""
    try:
        dispatch = vars(importlib.import_module("litellm.chat_completions.dispatch"))
        complete, acomplete = dispatch["_PYTHON_COMPLETION"], dispatch["_PYTHON_ACOMPLETION"]
    except (ImportError, KeyError):
        warnings.warn("With this version of LiteLLM, ctxfold folds only asynchronous calls.", stacklevel=3)
        return

    def completion(*args: Any, **kwargs: Any) -> Any:
        if interceptor := _interceptor(kwargs):
            return interceptor.fold_completion(functools.partial(_send, complete, args), _named(args, kwargs))
        return complete(*args, **kwargs)

    async def acompletion(*args: Any, **kwargs: Any) -> Any:
        if interceptor := _interceptor(kwargs):
            return await interceptor.fold_acompletion(functools.partial(_send, acomplete, args), _named(args, kwargs))
        return await acomplete(*args, **kwargs)

    dispatch.update(_PYTHON_COMPLETION=completion, _PYTHON_ACOMPLETION=acompletion)


def _interceptor(kwargs: Json) -> Interceptor | None:
    callbacks = [*(kwargs.get("callbacks") or ()), *litellm.callbacks]
    return next((callback for callback in callbacks if isinstance(callback, Interceptor)), None)


_POSITIONAL = ("model", "messages")


def _named(args: tuple[Any, ...], kwargs: Json) -> Json:
    return dict(zip(_POSITIONAL, args, strict=False)) | kwargs


def _send(complete: Callable[..., Any], args: tuple[Any, ...], /, **kwargs: Any) -> Any:
    """With each argument where the caller put it."""
    leading = [kwargs.pop(name) for name in _POSITIONAL[: len(args)]]
    return complete(*leading, *args[len(leading) :], **kwargs)
