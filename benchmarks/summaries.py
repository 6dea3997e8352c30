"""The CPU time that a summary adds to a fold, apart from the model's own. Run it from the repository's root."""

import sys
import time

sys.path.insert(0, ".")

from ctxfold.summaries import Summaries
from tests.support.summarizers import Run, faithful

LINES = {
    "English": "Every row of batch_{} was read, and none was out of place.\n",
    "Chinese": "batch_{} 的每一行都已读过。\n",
}

for language, line in LINES.items():
    for steps, lines, subtasks in [(20, 20, 1), (200, 50, 1), (5000, 20, 1), (5000, 20, 500), (2, 100_000, 1)]:
        run = Run()
        for step in range(steps):
            run.reads(line.format(step) * lines, subtask=str(step * subtasks // steps))
        started = time.process_time()
        report = run.fold(Summaries(faithful), room=1500).report
        tokens, spent = sum(entry.tokens for entry in run.history), time.process_time() - started
        print(f"{language}, {steps} steps, {subtasks} subtasks, {tokens:,} tokens: {spent * 1000:.0f} ms, {report}")
