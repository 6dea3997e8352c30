import random

import pytest
from google.genai.types import Content, Part

from ctxfold.conversation.reading import Seen
from ctxfold.formats import plain


def edit(chance, messages, at):
    message, text = messages[at], f"Edit {chance.random()}"
    if chance.random() < 0.3:
        messages[at] = {"role": "user", "parts": [{"text": text}]}
    elif isinstance(message, dict):
        message["parts"].append(Part(text=text))
    else:
        message.parts[0].text = text


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_edited_places_show_among_dicts_and_sdk_objects(seed):
    chance, seen = random.Random(seed), Seen([], [], [])
    turns = [{"role": "user", "parts": [{"text": str(number)}]} for number in range(300)]
    messages = [Content(**turn) if chance.random() < 0.5 else turn for turn in turns]
    edited = range(len(messages))
    for _ in range(20):
        for at in edited:
            seen.note(at, messages[at], plain(messages[at]))
        edited = sorted(chance.sample(range(len(messages)), chance.randrange(5)))
        for at in edited:
            edit(chance, messages, at)
        assert seen.changes(tuple(messages)) == edited
        assert seen.changes(messages[:150]) == [at for at in edited if at < 150]
