"""A prompt cache by the providers' published rules."""

LOOKBACK = 20  # blocks that Anthropic searches from a marker, its own included
LEAST_TOKENS = 1_024
SECONDS = {"5m": 300, "1h": 3_600}


class PromptCache:
    def __init__(self, clock):
        self.clock = clock
        self._entries = {}  # for each prefix, when it expires and how long a hit renews it

    def charge(self, blocks, is_automatic):
        """The tokens read and written. Each block is its text, its tokens, and its marker or None."""
        now, prefixes, totals = self.clock(), [None], [0]
        for text, tokens, _ in blocks:
            prefixes.append(hash((prefixes[-1], text)))
            totals.append(totals[-1] + tokens)
        markers = {end: {} if is_automatic else marker for end, (_, _, marker) in enumerate(blocks, 1)}
        ends = [end for end, marker in markers.items() if marker is not None and totals[end] >= LEAST_TOKENS]
        searched = {end - back for end in ends for back in range(min(LOOKBACK, end))}
        hit = max((end for end in searched if self._entries.get(prefixes[end], (now,))[0] > now), default=0)
        lifetimes = {end: SECONDS[markers[end].get("ttl", "5m")] for end in ends}
        if hit:
            lifetimes[hit] = self._entries[prefixes[hit]][1]
        self._entries |= {prefixes[end]: (now + seconds, seconds) for end, seconds in lifetimes.items()}
        return totals[hit], totals[max(ends, default=0)] - totals[hit]
