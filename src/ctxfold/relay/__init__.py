"""One HTTP interception, used by both `wrap` and the proxy."""

from ctxfold.relay.wrapping import wrap

__all__ = ["wrap"]
