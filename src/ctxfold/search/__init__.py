"""Ranking text against a query: by keywords, and by meaning where an embedder is set up."""

from ctxfold.search.history import HistoryIndex, Hit
from ctxfold.search.passages import sentences
from ctxfold.search.words import terms

Embedder = object

__all__ = ["Embedder", "HistoryIndex", "Hit", "sentences", "terms"]
