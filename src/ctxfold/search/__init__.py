"""Ranking text against a query: by keywords, and by meaning where an embedder is set up."""

from ctxfold.search.embedders import Embedder, LocalEmbedder
from ctxfold.search.history import RECALL_TOOL, HistoryIndex, Hit
from ctxfold.search.passages import date_line, sentences
from ctxfold.search.words import terms

__all__ = ["RECALL_TOOL", "Embedder", "HistoryIndex", "Hit", "LocalEmbedder", "date_line", "sentences", "terms"]
