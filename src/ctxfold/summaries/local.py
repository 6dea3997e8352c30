"""A summariser that runs in this process, such as one that `ctxfold distill` wrote."""

from __future__ import annotations

import importlib
import os
import threading
from pathlib import Path
from typing import Any

from ctxfold.errors import CtxfoldError, missing_extra
from ctxfold.summaries.adapters import Reply
from ctxfold.summaries.calls import describe


def train_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise CtxfoldError(missing_extra("A local model", "train")) from None


def load_model(source: str | os.PathLike[str]) -> tuple[Any, Any]:
    """The tokenizer and the weights of a chat model, from a folder or by its name on the Hugging Face hub."""
    train_extra("torch")
    transformers = train_extra("transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        weights = transformers.AutoModelForCausalLM.from_pretrained(source, device_map="auto")
    except (OSError, ValueError) as error:
        raise CtxfoldError(f"{source} cannot be loaded as a model. {describe(error)}") from error
    if not tokenizer.chat_template:
        raise CtxfoldError(f"{source} has no chat template. Use an instruction-tuned model.")
    return tokenizer, weights


def prompt_ids(tokenizer: Any, prompt: str) -> list[int]:
    turn = [{"role": "user", "content": prompt}]
    return list(tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=True)["input_ids"])


class LocalModel:
    def __init__(self, source: str | os.PathLike[str], max_tokens: int = 1024) -> None:
        self.ctxfold_name = f"local:{Path(source).name}"
        self.max_tokens = max_tokens
        self.tokenizer, self.weights = load_model(source)
        self.window: int | None = getattr(self.weights.config, "max_position_embeddings", None)
        self._busy = threading.Lock()

    def __repr__(self) -> str:
        return self.ctxfold_name

    def __call__(self, prompt: str) -> str:
        with self._busy:
            ids = train_extra("torch").tensor([prompt_ids(self.tokenizer, prompt)], device=self.weights.device)
            output = self.weights.generate(
                ids, attention_mask=ids.new_ones(ids.shape), max_new_tokens=self.max_tokens, do_sample=False
            )[0, ids.shape[1] :]
            text = self.tokenizer.decode(output, skip_special_tokens=True)
        return Reply.of(
            text, {"input_tokens": ids.shape[1], "output_tokens": len(output)}, len(output) == self.max_tokens
        )
