"""Requests that the relay turns down by itself."""

from __future__ import annotations

from typing import Any

from ctxfold.errors import CtxfoldError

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


def check_depth(value: Any, depth: int) -> None:
    """`depth` is the number of objects and lists around it."""
    values = [value]
    for _ in range(depth, MAX_DEPTH + 1):
        if not (level := [each for each in values if type(each) is dict or type(each) is list]):
            return
        values = [child for each in level for child in (each.values() if type(each) is dict else each)]
    raise too_deep()


def too_deep() -> Refusal:
    return Refusal(400, f"The request is nested more than {MAX_DEPTH} levels deep.")
