"""One call through LiteLLM. It goes out whole, with a warning, if ctxfold cannot fit it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ctxfold import formats
from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import field, without
from ctxfold.integrations.litellm.requests import body_of, owner_of, window_of
from ctxfold.integrations.plugin import Plugin, Run
from ctxfold.messages import Json

_log = logging.getLogger("ctxfold")


class Call:
    """`fitted` is what replaces the caller's arguments in the next try. The methods block."""

    def __init__(self, api: str) -> None:
        self.api = api
        self.fitted: Json = {}
        self._body: Json = {}
        self._run: Run | None = None

    def prepare(self, arguments: Json, plugin_for: Callable[[str, int | None], Plugin]) -> None:
        with _reported("This request is sent unfolded."):
            self._body = body_of(arguments)
            run = plugin_for(self.api, window_of(arguments, self._body["model"])).run(arguments, owner_of(arguments))
            run.prepare(self._body)
            self._take(run)

    def refit(self, error: Exception) -> bool:
        """Whether `fitted` has changed in a way that may escape this error."""
        with _reported("This request cannot be made smaller."):
            if self._run and self._run.refit(error):
                self._take(self._run)
                return True
        return False

    def observe(self, reply: object) -> None:
        """A stream has no usage yet, and what LiteLLM later gives for one may be its own estimate."""
        with _reported("This reply's usage is not used."):
            if self._run and field(reply, "usage"):
                self._run.fit.observe(reply)

    def _take(self, run: Run) -> None:
        if run.fit.report.folds and not self._has_history():
            raise CtxfoldError("It is too long, but has no history to fold.")
        self._run, self.fitted = run, without(run.fit.request, "model")

    def _has_history(self) -> bool:
        """What was cut from a lone message, such as a page to summarise, could not be recalled."""
        api = formats.named(self.api)
        roles = (api.read(formats.plain(message)).role for message in api.unpack(self._body).messages)
        return not {"assistant", "tool"}.isdisjoint(roles)


@contextmanager
def _reported(outcome: str) -> Iterator[None]:
    try:
        yield
    except CtxfoldError as error:
        _log.warning("%s %s", outcome, error)
    except Exception:
        _log.exception(outcome)
