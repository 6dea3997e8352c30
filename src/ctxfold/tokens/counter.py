"""The additive count of a request."""

from __future__ import annotations

import json

from ctxfold.messages import Message, Request
from ctxfold.tokens.text import Count


class Counter:
    max_images = 500
    margin = 0.0

    def __init__(self, text: Count) -> None:
        self.text = text

    def message(self, message: Message) -> int:
        tokens = 4
        for part in message.parts:
            tokens += self.text(part.text) + 765 * len(part.media)
            if part.kind == "call":
                tokens += 3 + self.text(part.name)
        return tokens

    def system(self, request: Request) -> int:
        return self.message(Message("system", request.system)) if request.system else 0

    def tools(self, request: Request) -> int:
        return 3 + (self.text(json.dumps(request.tools)) if request.tools else 0)
