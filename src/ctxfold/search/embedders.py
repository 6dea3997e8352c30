"""What turns texts into vectors."""

from __future__ import annotations

import importlib
import os
import threading
from collections.abc import Callable
from typing import Any

from ctxfold.errors import CtxfoldError, missing_extra

Embedder = Callable[[list[str]], Any]  # gives one vector a text: lists of floats, or an array

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class LocalEmbedder:
    """A Sentence Transformers model from the Hugging Face hub or a folder. It is loaded at once."""

    def __init__(self, name_or_folder: str | os.PathLike[str] = MULTILINGUAL) -> None:
        self.name = os.fspath(name_or_folder)
        try:
            library = importlib.import_module("sentence_transformers")
        except ImportError as error:
            raise CtxfoldError(missing_extra("A local embedder", "vectors")) from error
        try:
            self._model = library.SentenceTransformer(self.name)
        except (OSError, ValueError) as error:
            raise CtxfoldError(f"Cannot load the embedding model {self.name!r}: {error}") from error
        self._lock = threading.Lock()  # its tokenizer refuses a second thread

    def __call__(self, texts: list[str]) -> Any:
        with self._lock:
            return self._model.encode(texts, show_progress_bar=False)

    def __repr__(self) -> str:
        return f"LocalEmbedder({self.name!r})"
