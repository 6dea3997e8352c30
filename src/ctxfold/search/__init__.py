"""Ranking text against a query: by keywords, and by meaning where an embedder is set up."""

from ctxfold.search.embedders import Embedder, LocalEmbedder
from ctxfold.search.history import RECALL_TOOL, HistoryIndex, Hit

__all__ = ["RECALL_TOOL", "Embedder", "HistoryIndex", "Hit", "LocalEmbedder"]
