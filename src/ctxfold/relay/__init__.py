"""One HTTP interception, used by both `wrap` and the proxy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxfold.relay.wrapped import wrap
else:
    from ctxfold.relay.wrapping import wrap

__all__ = ["wrap"]
