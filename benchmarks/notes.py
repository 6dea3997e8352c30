"""What reading a message for notes costs: `python benchmarks/notes.py`."""

import time
import timeit

from ctxfold.entries import Entry
from ctxfold.messages import Message
from ctxfold.state.facts import key_facts
from ctxfold.state.notes import Notes
from ctxfold.state.speaker import words_of

TURNS = {
    "English turn": "Thanks. Could you look up order A123 and tell me when the parcel left the warehouse?",
    "English rule": "That looks right. From now on, never change the schema without asking.",
    "Chinese turn": "好的，帮我查一下订单A123是什么时候从仓库发出的？",
    "Chinese rule": "看起来没问题。以后不要修改数据库的表结构。",
    "1 MB log": "12:00:01 worker 17 must retry /srv/jobs/4711\n" * 22_000,
}


def microseconds(work) -> float:
    work()
    return min(timeit.repeat(work, timer=time.process_time, number=20, repeat=5)) / 20 * 1e6


def measure(text: str) -> list[float]:
    reply, turn, notes = Message.of_text("assistant", "Done."), Message.of_text("user", text), Notes()
    history = [Entry(turn, 0, position, str(position), words=text) for position in range(2)]
    return [
        microseconds(lambda: words_of(turn, reply)),
        microseconds(lambda: notes.heard(history[1], history)),
        microseconds(lambda: key_facts(history[1:])),
    ]


if __name__ == "__main__":
    print(f"{'µs':14}{'words_of':>10}{'heard':>10}{'key_facts':>10}")
    for name, text in TURNS.items():
        print(f"{name:14}" + "".join(f"{cost:10,.0f}" for cost in measure(text)))
