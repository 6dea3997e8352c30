"""Token counts, model limits and prices, and what providers say about a request's size."""

from ctxfold.tokens.counter import Counter
from ctxfold.tokens.counting import count_tokens, counter_for
from ctxfold.tokens.text import Count, Tokenizer

__all__ = ["Count", "Counter", "Tokenizer", "count_tokens", "counter_for"]
