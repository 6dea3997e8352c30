"""Fuzz the relay's reading of replies: python -m tests.fuzz.streams [SECONDS] [FIRST_SEED]

A sound reply, cut into chunks anywhere, must reach the official SDK whole and without our calls, and the next request
must be valid. A damaged one may come out as anything, but must raise nothing and end after a bounded number of rounds.
"""

import itertools
import json
import logging
import random
import sys
import time

from ctxfold import wrap
from ctxfold.relay.attempt import MOST_RETRIES
from ctxfold.relay.recall_rounds import MOST_RECALL_ROUNDS
from tests.relay.agents import AGENTS, APIS
from tests.relay.harness import RECALL, posts
from tests.support.fake_provider import Call, FakeProvider, Reply

TEXTS = [
    "",
    "Yes.",
    "two\n\nparagraphs",
    "data: [DONE]\n\n",
    "你好，世界" * 4,
    "\0 <|endoftext|> \u2028",
    '"\\',
    "x" * 100,
]
JUNK = [None, 0, -1, 10**30, 1.5, True, "", "x", "\ud800", RECALL, [], [None], [[]], {}, {"type": "error"}]


def script(rng):
    """Some rounds of recalls, and then one that the client must answer."""

    def recalls(least):
        return [Call(RECALL, {"ref": rng.choice(["0", "1", *TEXTS])}) for _ in range(rng.randint(least, 2))]

    reads = [Call("read", {"path": rng.choice(TEXTS)}) for _ in range(rng.randint(1, 3))]
    last = reads + recalls(0)
    rng.shuffle(last)
    rounds = [*(recalls(1) for _ in range(rng.randint(0, 3))), last]
    return [Reply(rng.choice(TEXTS), tuple(calls), rng.choice(TEXTS)) for calls in rounds]


def rechunked(rng, frames):
    frames = list(frames)
    if len(frames) > 1 and rng.random() < 0.3:
        frames = [frame.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for frame in frames]
    data = b"".join(frames)
    cuts = sorted({0, len(data), *(rng.randrange(len(data) + 1) for _ in range(rng.choice([0, 5, 200])))})
    return [data[start:end] for start, end in itertools.pairwise(cuts)]


def damaged(rng, frames):
    frames = list(frames)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(frames))
        frame = frames[at]
        choices = [b"", frame * 2, rng.choice(frames), frame[: rng.randrange(len(frame) + 1)], rng.randbytes(9) + frame]
        frames[at] = rng.choice(choices) if rng.random() < 0.3 else with_junk(rng, frame)
    return rechunked(rng, frames)


def with_junk(rng, frame):
    start, end = frame.find(b"{"), frame.rfind(b"}") + 1
    try:
        event = json.loads(frame[start:end])
        holder, key = rng.choice(list(places(event)))
    except (ValueError, IndexError):
        return frame
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(JUNK)
    return frame[:start] + json.dumps(event).encode() + frame[end:]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def check_sound(rng, fake, agent):
    fake.rewrite = lambda frames: rechunked(rng, frames)
    for _ in range(2):
        rounds = script(rng)
        fake.model = lambda asked, waiting=iter(rounds): next(waiting)  # noqa: B008
        assert agent.step() == [call for call in rounds[-1].calls if call.name != RECALL]
        assert agent.said.replace("\n", "") == "".join(reply.text for reply in rounds).replace("\n", "")
        assert agent.input_tokens == fake.asked[-1].tokens
    assert fake.problems == []
    assert all(new.messages[: len(old.messages)] == old.messages for old, new in itertools.pairwise(posts(fake)))


def check_damaged(rng, fake, http):
    """Send the first request again, without an SDK to object to the answer."""
    first = posts(fake)[0]
    body = json.loads(first.raw.replace(RECALL.encode(), b"another_tool"))
    fake.rewrite = lambda frames: damaged(rng, frames)
    for _ in range(10):
        fake.asked.clear()
        fake.model = lambda asked, waiting=itertools.cycle(script(rng)): next(waiting)  # noqa: B008
        http.post(fake.url + first.path, json=body)
        assert len(posts(fake)) <= 1 + MOST_RECALL_ROUNDS + MOST_RETRIES


class Faults(logging.Handler):
    """The relay survives its own faults, and only logs them."""

    def emit(self, record):
        if record.exc_info:
            raise record.exc_info[1]


def fuzz(seeds):
    log, faults = logging.getLogger("ctxfold.relay"), Faults()
    with FakeProvider() as fake:
        clients = {api: wrap(AGENTS[api].connect(fake.url), budget=50_000, store=":memory:") for api in APIS}
        log.addHandler(faults)
        try:
            for seed in seeds:
                rng, api = random.Random(seed), APIS[seed % len(APIS)]
                client = clients[api]
                fake.asked.clear()
                check_sound(rng, fake, AGENTS[api](client, lambda path: "ok", rng.random() < 0.8, f"Task {seed}."))
                check_damaged(rng, fake, client._api_client._httpx_client if api == "gemini" else client._client)
        except Exception as error:
            error.add_note(f"Seed {seed}")
            raise
        finally:
            log.removeHandler(faults)
    return seed


if __name__ == "__main__":
    seconds, first = map(int, [*sys.argv[1:], *(60, 0)[len(sys.argv) - 1 :]])
    deadline = time.monotonic() + seconds
    last = fuzz(itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(first)))
    print(f"No fault in seeds {first} to {last}: each is 2 sound turns and 10 damaged ones.")
