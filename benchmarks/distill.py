"""A small, real run of `ctxfold distill` on one CPU thread.

    python benchmarks/distill.py FOLDER TRANSCRIPT...

The teacher is a script that copies sentences and ids, so the run shows that a student learns to pass the checks, and
nothing about the quality of its summaries.
"""

import random
import re
import sys
import time
from pathlib import Path

import torch

from ctxfold.replay import transcripts
from ctxfold.summaries import Guideline, Summaries
from ctxfold.summaries.evidence import values
from ctxfold.summaries.local import LocalModel
from ctxfold.summaries.prompts import section
from ctxfold.text.sentences import sentences
from ctxfold.training import Trials, pairs, replayed, split
from ctxfold.training.lora import Recipe, fine_tune

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECIPE = Recipe(epochs=1, learning_rate=1e-3, batch=2)
TRAINING_PAIRS, HELD_OUT_PAIRS = 64, 16
GUIDELINE = Guideline("Keep the ids.")


def teacher(prompt):
    steps = section("steps", prompt)
    goal = max(sentences(section("task", prompt)), key=len).split()[:14]
    calls = re.findall(r"^\[(#\d+) assistant\] ([a-z]+_\w+)", steps, re.MULTILINE)[:2]
    ids = [value for value in dict.fromkeys(values(steps)) if re.search(r"[A-Za-z_]\d", value)][:3]
    done = ", ".join(f"{name} ({ref})" for ref, name in calls) or "talked with the user"
    return f"Goal: {' '.join(goal)}\nDone: {done}" + (f"\nKey data: {', '.join(ids)}" if ids else "")


def main(folder, *files):
    torch.set_num_threads(1)
    runs = [transcript.body for file in files for transcript in transcripts.read(file)]
    trials = Trials(replayed, Summaries(teacher, window=1000, max_calls=50), {"model": "gpt-4o", "budget": 3000})
    halves = [pairs.pairs_of((trials.folded(run, GUIDELINE) for run in half), 0) for half in split(runs, 0.25)]
    training, held_out = map(random.Random(0).sample, halves, (TRAINING_PAIRS, HELD_OUT_PAIRS))
    student = Path(folder) / "student"
    print(fine_tune(BASE, training, held_out, student, RECIPE), f"after {time.process_time():.0f} s")
    print("teacher", pairs.standing([pair.reply for pair in held_out], held_out))
    for source in (BASE, student):
        replies = pairs.replies_of(LocalModel(source, max_tokens=120), held_out)
        print(source, pairs.standing(replies, held_out), f"after {time.process_time():.0f} s", *replies[:2], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
