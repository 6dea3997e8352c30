"""Many users share one context, one wrapped client or one proxy. They talk alike, and each has secrets.

Each secret reads SECRET-name, so whatever a user is sent or told can be checked for the others' names.
"""

import asyncio
import json
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from ctxfold import Context, FormatError, wrap
from tests.relay.agents import AGENTS
from tests.relay.harness import RECALL, posts, proxy
from tests.support.fake_provider import Call, Failure, FakeProvider, Reply
from tests.support.runs import assistant, call, output, result, user

SEEDS = range(int(os.environ.get("CTXFOLD_SEEDS", 4)))
NAMES = ["ann", "bob", "cyd", "dee", "eli", "fay"]
OPENINGS = ["Hello, can you help me with my account?", f"Answer questions on this handbook.\n{output('handbook', 300)}"]
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]


class User:
    def __init__(self, seed, name):
        self.name, self.secret, self.random = name, f"SECRET-{name}", random.Random(f"{seed} {name}")
        system = f"You serve the customer whose card is {self.secret}."
        self.history = [{"role": "system", "content": system}, user(OPENINGS[seed % 2])]

    def sees_only_their_own(self, *seen):
        assert set(re.findall(r"SECRET-(\w+)", json.dumps(seen))) <= {self.name}

    def looks_into(self, context):
        recalled = [context.run_tool(RECALL, asked) for asked in ({"pattern": "SECRET"}, {"query": "SECRET card"})]
        self.sees_only_their_own(recalled, context.search("SECRET"), context.history())

    def result(self, id):
        return result(id, f"ERROR in the account {self.secret}\n{output('row', self.random.choice([1, 60]))}")


class Programmer(User):
    def __init__(self, seed, name, context):
        super().__init__(seed, name)
        self.feeds_back, self.given = self.random.random() < 0.7, list(self.history)
        self.context = context.open() if self.random.random() < 0.4 else context
        if self.context is not context:
            self.context.modules.add(name, f"The account is {self.secret}.", keywords=["account", "handbook"])

    def step(self):
        view = self.context.fit(self.given, tools=TOOLS)
        self.check(view)
        assert self.context.history() == self.history
        if self.random.random() < 0.1:
            with pytest.raises(FormatError):
                self.context.fit([7])
            assert self.context.history() == []
        self.go_on(view)

    async def step_in_a_helper(self):
        if self.random.random() < 0.5:
            view = await asyncio.to_thread(self.context.fit, self.given, tools=TOOLS)
        else:
            view = await asyncio.wait_for(self.context.afit(self.given, tools=TOOLS), 60)
        self.check(view)
        assert self.context.history() in ([], self.history)
        self.go_on(view)

    def check(self, view):
        self.sees_only_their_own(view)
        self.looks_into(self.context)

    def go_on(self, view):
        id = f"c{len(self.history)}"
        new = [call(id), self.result(id)] if self.random.random() < 0.45 else [assistant("ok"), user("go on")]
        self.history = self.history + new
        self.given = (view if self.feeds_back else self.given) + new


def turns(seed, users, rounds):
    """Some users run far ahead of the others."""
    chance = random.Random(seed)
    return [each for _ in range(rounds) for each in [chance.choice(users)] * chance.randint(1, 6)]


@pytest.mark.parametrize("way", ["one thread", "threads", "one task"])
@pytest.mark.parametrize("seed", SEEDS)
def test_users_of_one_context(seed, way):
    context = Context("gpt-4o", 2_000, store=":memory:", max_tool_tokens=200)
    users = [Programmer(seed, name, context) for name in NAMES]

    async def serve():
        for each in turns(seed, users, 30):
            each.step() if each.random.random() < 0.5 else await each.step_in_a_helper()

    if way == "threads":
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda each: [each.step() for _ in range(18)], users))
    elif way == "one task":
        asyncio.run(serve())
    else:
        for each in turns(seed, users, 30):
            each.step()


def model(asked):
    """It gives everyone the same replies, but looks things up on the way."""
    if asked.headers.get("x-fail"):
        return Failure(500, "Not now.")
    number = int(asked.headers["x-turn"])
    if number % 3 == 0 and "SECRET-" not in asked.last.partition(" line ")[2]:
        return Reply("", (Call(RECALL, {"pattern": "SECRET"}),))
    return Reply("ok", (Call("bash", {"path": "account"}),) * (number % 4 == 2))


class Customer(User):
    def __init__(self, seed, name, client):
        super().__init__(seed, name)
        self.client, self.turn = client, 0

    def ask(self, messages, **headers):
        headers |= {"x-user": self.name, "x-turn": str(self.turn)}
        create = self.client.chat.completions.create
        return create(model="gpt-4o", messages=messages, tools=TOOLS, extra_headers=headers).choices[0].message

    def step(self):
        context, event = getattr(self.client, "context", None), self.random.random()
        if event < 0.1:
            with pytest.raises(openai.InternalServerError):
                self.ask(self.history, **{"x-fail": "yes"})
        elif event < 0.25:
            with pytest.raises(openai.BadRequestError):
                self.ask([user("Hello") | {"priority": "urgent"}])
        else:
            reply = self.ask(self.history).model_dump(exclude_none=True)
            if context:
                assert [each for each in context.history() if "ctxfold_hidden" not in each] == self.history
            answers = [self.result(each["id"]) for each in reply.get("tool_calls", ())]
            self.history, self.turn = [*self.history, reply, *(answers or [user("go on")])], self.turn + 1
        if context:
            self.looks_into(context)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("way", ["wrap", "proxy"])
@pytest.mark.parametrize("seed", SEEDS[:2])
def test_users_of_one_relay(seed, way, threads):
    settings = {"budget": 2_500, "store": ":memory:", "max_tool_tokens": 300}
    with FakeProvider(model) as fake, proxy(fake.url, **settings) as url:
        connect = AGENTS["chat"].connect
        client = connect(url) if way == "proxy" else wrap(connect(fake.url), **settings)
        users = {name: Customer(seed, name, client) for name in NAMES}
        with ThreadPoolExecutor(threads) as pool:
            for _ in range(10):
                list(pool.map(Customer.step, users.values()))
    assert sum("line 1: You serve" in asked.text for asked in posts(fake)) > 20
    for asked in posts(fake):
        users[asked.headers["x-user"]].sees_only_their_own(asked.body)
