"""Headroom, without its downloaded model. It makes results smaller, and does not promise to meet a budget."""

import logging

from headroom import compress

from peers.base import MODEL, Manager

logging.getLogger("headroom").setLevel(logging.ERROR)


class Compress(Manager):
    """What was sent before is frozen, as its documentation advises for a cached prefix."""

    title, package = "Headroom, no model", "headroom-ai"

    def manage(self, new):
        options = {"frozen_message_count": len(self.view), "protect_recent": 0, "kompress_model": "disabled"}
        return compress(self.view + new, model=MODEL, model_limit=self.budget, **options).messages
