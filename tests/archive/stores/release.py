"""Write a store that has every kind of record: python -m tests.archive.stores.release NAME

Run it with each release, and keep the older files: every later version must send the views that they hold.
"""

import json
import random
import sys
from pathlib import Path

from ctxfold import Context, wrap
from tests.relay.agents import AGENTS
from tests.relay.harness import Reader, posts, read_file
from tests.support.branches import order_lookups
from tests.support.dialects import DIALECTS
from tests.support.fake_provider import FakeProvider
from tests.support.runs import SYSTEM, TASK, RandomAgent, assistant, user
from tests.support.summarizers import chat, faithful

SETTINGS = {
    **{name: {} for name in ("chat", "responses", "anthropic", "gemini")},
    "fed back": {"max_tool_tokens": 150},
    "summary": {"summarizer": faithful},
    "tasks": {"conversation": "orders", "modules": {"refunds": "Refunds for late orders need a receipt."}},
    "preset": {"strategy": "finished,facts", "keep_rounds": 6},  # what "support" was
    "chain": {"strategy": "mask,truncate", "trigger_rounds": 6},
}
RELAYED = ["chat", "anthropic"]


def context_for(case, store):
    return Context(budget=1_800, store=store, owner=case, **SETTINGS[case])


def random_run(context, name, feeds_back=False):
    dialect = DIALECTS[name]()
    agent = RandomAgent(random.Random(1), dialect)
    agent.kind, agent.size = "mixed", lambda: 9
    given = [*dialect.opening(SYSTEM), dialect.user(TASK)]
    for _ in range(14):
        body = dialect.body(SYSTEM, given)
        sent = context.fit_request(body)
        given = (sent if feeds_back else body)[dialect.field] + agent.step(sent)
    return body


def with_tasks(context):
    context.pin("Never refund twice.")
    context.tasks.add("late", "List the late orders", status="running")
    context.anchors.identify("customer", "C-2291")
    messages = order_lookups(12)
    messages[6:6] = [assistant("Shall I go on?"), user("Yes. Always check refunds for late orders.")]
    return in_steps(context, messages)


def in_steps(context, messages):
    for end in range(2, len(messages) + 1, 2):
        context.fit_request(body := {"model": "gpt-4o", "messages": messages[:end]})
        context.observe({"prompt_tokens": context.report.tokens + 9})
    return body


def fitted(case, store):
    with context_for(case, store) as context:
        if case in DIALECTS or case == "fed back":
            body = random_run(context, case if case in DIALECTS else "chat", feeds_back=case == "fed back")
        else:
            body = with_tasks(context) if case == "tasks" else in_steps(context, chat(16))
        assert context.report.folds
        return {"given": body, "sent": context.fit_request(body), "history": context.history()}


def relayed(api, store):
    with FakeProvider(Reader(13)) as fake:
        agent = AGENTS[api](wrap(AGENTS[api].connect(fake.url), budget=2_500, store=store), read_file, False)
        for _ in range(12):
            agent.step()
        given = json.loads(json.dumps(agent.history, default=lambda each: each.model_dump(exclude_unset=True)))
        agent.step()
        agent.client.context.close()
    return {"given": given, "sent": posts(fake)[-1].body}


if __name__ == "__main__":
    path = Path(__file__).with_name(f"{sys.argv[1]}.db")
    if path.exists():
        raise SystemExit(f"{path} is there already.")
    cases = {case: fitted(case, path) for case in SETTINGS} | {f"relayed {api}": relayed(api, path) for api in RELAYED}
    path.with_name(f"{sys.argv[1]}.json").write_text(json.dumps(cases) + "\n")
