"""Fine-tuning a small model on a teacher's summaries, with PEFT's LoRA and the Transformers trainer."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.summaries.local import load_model, prompt_ids, train_extra
from ctxfold.training.pairs import Pair

_NO_LOSS = -100
Example = dict[str, list[int]]


class Recipe(NamedTuple):
    """ACON's settings."""

    epochs: float = 2
    learning_rate: float = 2e-4
    rank: int = 16
    batch: int = 4
    max_tokens: int = 10_000


class Lesson(NamedTuple):
    pairs: int
    skipped: int  # longer than `max_tokens` or the model's window; a cut prompt would teach it to invent
    loss_before: float  # on the held-out replies, a token
    loss_after: float


def fine_tune(base: str, training: Sequence[Pair], held_out: Sequence[Pair], folder: Path, recipe: Recipe) -> Lesson:
    """Write the tuned model to `folder`, merged, so that any server can load it."""
    peft, transformers = train_extra("peft"), train_extra("transformers")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise CtxfoldError(f"{folder} is not an empty folder. Name a new one.")
    tokenizer, weights = load_model(base)
    limit = min(recipe.max_tokens, getattr(weights.config, "max_position_embeddings", recipe.max_tokens))
    examples, unseen = _examples(tokenizer, training, limit), _examples(tokenizer, held_out, limit)
    loss_before = _loss(weights, unseen)
    transformers.set_seed(0)
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM", r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules="all-linear"
    )
    student = peft.get_peft_model(weights, lora)
    on_gpu = weights.device.type != "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=recipe.epochs,
            learning_rate=recipe.learning_rate,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=recipe.batch,
            activation_checkpointing=on_gpu,
            dataloader_pin_memory=on_gpu,
            logging_steps=5,
            save_strategy="no",
            report_to="none",
        )
        transformers.Trainer(student, arguments, train_dataset=examples).train()
    merged = student.merge_and_unload()
    merged.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    skipped = len(training) + len(held_out) - len(examples) - len(unseen)
    return Lesson(len(examples), skipped, loss_before, _loss(merged, unseen))


def _examples(tokenizer: Any, pairs: Sequence[Pair], limit: int) -> list[Example]:
    examples = []
    for pair in pairs:
        prompt = prompt_ids(tokenizer, pair.prompt)
        reply = [*tokenizer.encode(pair.reply, add_special_tokens=False), tokenizer.eos_token_id]
        if len(prompt) + len(reply) <= limit:
            examples.append({"input_ids": prompt + reply, "labels": [_NO_LOSS] * len(prompt) + reply})
    if not examples:
        raise CtxfoldError(f"No pair fits in {limit:,} tokens. Export them again with a smaller --summarizer-window.")
    return examples


def _loss(weights: Any, examples: Sequence[Example]) -> float:
    torch = train_extra("torch")
    total = tokens = 0.0
    weights.eval()
    with torch.no_grad():
        for example in examples:
            length = len(example["labels"]) - example["labels"].count(_NO_LOSS)
            batch = {name: torch.tensor([ids], device=weights.device) for name, ids in example.items()}
            total += weights(**batch).loss.item() * length
            tokens += length
    return total / tokens
