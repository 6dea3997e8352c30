"""Asks a model about a run, showing it only the last view."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.replay.facts import flattened
from ctxfold.replay.recording import Piece
from ctxfold.replay.records import name_of, read_records
from ctxfold.summaries.calls import Summarizer, consult

EXCERPT_CHARACTERS = 200, 3_000  # the least that is worth a question, and the most that is shown

_WRITE = """<excerpt>
{excerpt}
</excerpt>
This is from the middle of an agent's work. Write one question that a colleague who takes over might ask about it.
The question must make sense without the excerpt. Its answer must be a few words, copied exactly from the excerpt.
Reply in two lines:
Question: ...
Answer: ..."""
_ANSWER = """<conversation>
{view}
</conversation>
Answer from this conversation alone, in as few words as you can. If it does not say, reply "unknown".
Question: {question}"""
_GRADE = """Question: {question}
Correct answer: {answer}
Reply to grade: {reply}
Does the reply give the correct answer? Say only "yes" or "no"."""
_WRITTEN = re.compile(r"Question\W{1,4}(.{1,500})\s+\W{0,4}Answer\W{1,4}(.{1,200})")


class Question(NamedTuple):
    question: str
    answer: str


def read_questions(path: str | os.PathLike[str]) -> tuple[list[Question], tuple[str, ...]]:
    """The questions in a file, and any warning about it."""
    records, questions = read_records(path), []
    for number, value in enumerate(records.values, 1):
        match value:
            case {"question": str(question), "answer": str() | int() | float() as answer} if str(answer).strip():
                questions.append(Question(question, str(answer)))
            case _:
                raise CtxfoldError(f'Record {number} of {name_of(path)} needs a "question" and an "answer".')
    if not questions:
        raise CtxfoldError(f"{name_of(path)} holds no questions.")
    return questions, records.warnings


class Reader:
    def __init__(self, model: Summarizer) -> None:
        self._model = model

    def questions_on(self, history: Sequence[Piece], count: int) -> list[Question]:
        """From messages spread evenly over the run. One whose answer is not in its message is dropped."""
        least, most = EXCERPT_CHARACTERS
        texts = [piece.text for piece in history if len(piece.text) >= least and piece.message.role != "system"]
        count = min(count, len(texts))
        questions = []
        for number in range(count):
            excerpt = texts[(2 * number + 1) * len(texts) // (2 * count)][:most]
            written = _WRITTEN.search(self._ask(_WRITE.format(excerpt=excerpt)))
            if written and _says(excerpt, written[2]):
                questions.append(Question(written[1].strip(), written[2].strip()))
        return questions

    def answers(self, view: str, question: Question) -> bool:
        reply = self._ask(_ANSWER.format(view=view, question=question.question))
        if _says(reply, question.answer):
            return True
        if _bare(reply) in ("", "unknown"):
            return False
        return _bare(self._ask(_GRADE.format(reply=reply, **question._asdict()))).startswith("yes")

    def _ask(self, prompt: str) -> str:
        return consult(self._model, prompt, "The reader")


def _bare(text: str) -> str:
    return flattened(text).strip("\"'`*.。 ").casefold()


def _says(text: str, answer: str) -> bool:
    """Whether the text has the answer, and not just inside a longer number or word."""
    bare = _bare(answer)
    return bool(bare and re.search(rf"(?<![a-z0-9]){re.escape(bare)}(?![a-z0-9])", flattened(text).casefold()))
