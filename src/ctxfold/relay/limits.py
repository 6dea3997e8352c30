"""Requests that the relay turns down by itself."""

from __future__ import annotations

import json
from typing import Any

from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.messages import Json

MAX_BYTES = 128 * 2**20  # a whole history, so well above what any provider takes in one request
MAX_DEPTH = 200
MAX_OWNER = 256


class Refusal(CtxfoldError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(413, f"The request is larger than {MAX_BYTES // 2**20} MiB.")


def parse(content: bytes) -> Json:
    """Raises `Refusal` past a limit, and `FormatError` for what is not a JSON object."""
    check_size(len(content))
    too_deep = Refusal(400, f"The request is nested more than {MAX_DEPTH} levels deep.")
    try:
        body = json.loads(content)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise FormatError(f"The body is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise FormatError("The body is not a JSON object.")
    level: list[Any] = [body]
    for _ in range(MAX_DEPTH):
        children = [child for value in level for child in (value.values() if type(value) is dict else value)]
        if not (level := [child for child in children if type(child) is dict or type(child) is list]):
            return body
    raise too_deep
