"""The callback: Chat calls come through `entry`, and the other APIs through LiteLLM's hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, Unpack

from litellm.integrations.custom_logger import CustomLogger
from litellm.types.utils import CallTypes

from ctxfold.context import Context
from ctxfold.errors import CtxfoldError
from ctxfold.integrations.litellm import entry
from ctxfold.integrations.litellm.call import Call
from ctxfold.integrations.litellm.requests import APIS
from ctxfold.integrations.plugin import Beside, Plugin, PluginSettings
from ctxfold.messages import Json
from ctxfold.threads import run_off_loop

# LiteLLM calls itself to translate between APIs, and so may a summariser. Only the outermost call is fitted.
_is_nested: ContextVar[bool] = ContextVar("ctxfold_litellm_nested", default=False)


class CtxfoldCallback(CustomLogger):
    """Takes a Context or its settings."""

    def __init__(self, context: Context | None = None, **settings: Unpack[PluginSettings]) -> None:
        super().__init__()
        if settings.get("recall"):
            raise CtxfoldError("A LiteLLM callback cannot answer a tool call, so it cannot offer `recall`.")
        self.context = shared = Plugin("chat", context, **settings).context

        @lru_cache(maxsize=256)
        def plugin_for(api: str, window: int | None) -> Plugin:
            handle = shared.open(*shared.scope, window=shared.settings.window or window)
            owner, conversation, on_fit = settings.get("owner"), settings.get("conversation"), settings.get("on_fit")
            return Plugin(api, handle, owner=owner, conversation=conversation, on_fit=on_fit)

        self._plugin_for = plugin_for
        self._hooked: Beside[Call] = Beside()  # LiteLLM's logging object lasts as long as a request does
        entry.install()

    def fold_completion(self, send: Callable[..., Any], arguments: Json) -> Any:
        if not (call := self._begin("chat", arguments)):
            return send(**arguments)
        with _nesting():
            call.prepare(arguments, self._plugin_for)
            while True:
                try:
                    reply = send(**arguments | call.fitted)
                except Exception as error:
                    if not call.refit(error):
                        raise
                else:
                    call.observe(reply)
                    return reply

    async def fold_acompletion(self, send: Callable[..., Any], arguments: Json) -> Any:
        if not (call := self._begin("chat", arguments)):
            return await send(**arguments)
        await _off_loop(call.prepare, arguments, self._plugin_for)
        while True:
            try:
                with _nesting():
                    reply = await send(**arguments | call.fitted)
            except Exception as error:
                if not await _off_loop(call.refit, error):
                    raise
            else:
                await _off_loop(call.observe, reply)
                return reply

    async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: CallTypes | None) -> Json | None:
        api = APIS.get(call_type.value) if call_type else None
        if not api or not (call := self._begin(api, kwargs)):
            return None
        await _off_loop(call.prepare, kwargs, self._plugin_for)
        if request := kwargs.get("litellm_logging_obj"):
            self._hooked.put(request, call)
        return kwargs | call.fitted

    async def async_post_call_success_deployment_hook(
        self, request_data: Json, response: Any, call_type: CallTypes | None
    ) -> None:
        if call := self._call_of(request_data):
            await _off_loop(call.observe, response)

    async def async_post_call_failure_deployment_hook(
        self,
        request_data: Mapping[str, Any],
        exception: Exception,
        call_type: CallTypes | None,
        fallback_depth: int | None = None,
    ) -> None:
        """A hook cannot try again. But the conversation learns its ceiling, so the caller's next try fits."""
        if call := self._call_of(request_data):
            await _off_loop(call.refit, exception)

    def _begin(self, api: str, arguments: Json) -> Call | None:
        outer = self._call_of(arguments)
        return None if _is_nested.get() or (outer and outer.api != api) else Call(api)

    def _call_of(self, arguments: Mapping[str, Any]) -> Call | None:
        return self._hooked.get(arguments.get("litellm_logging_obj"))


@contextmanager
def _nesting() -> Iterator[None]:
    token = _is_nested.set(True)
    try:
        yield
    finally:
        _is_nested.reset(token)


async def _off_loop(step: Callable[..., Any], *arguments: object) -> Any:
    with _nesting():
        return await run_off_loop(partial(step, *arguments))
