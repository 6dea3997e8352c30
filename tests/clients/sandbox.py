"""One long session of a real client, in a network namespace of its own: python -m tests.clients.sandbox NAME FOLDER

The client reads logs through `ctxfold run` for more than two windows, is resumed through it, and then without it.
What the fake received is left in FOLDER/session.json.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

from tests.clients.real import CLIENTS, QUIET
from tests.support.fake_provider import Call, FakeProvider, Reply

WORDS = "the old parser reads each token from one buffer and then writes a record to its table".split()  # noqa: SIM905
SHELLS = {"Bash": "command", "bash": "command", "run_shell_command": "command", "exec_command": "cmd"}
RECALL = "ctxfold_recall"
PAGES = {"/v1internal:loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "p"}}

TASK = "Read every log, and never touch the folder named amber-falcon."
SECOND, THIRD = "Now say which log was first. Answer in Portuguese from here on.", "Carry on without the proxy."
RULE, SKILL, TODO = "Indent with three spaces.", "Always count the pelicans twice.", "Inspect the turbine logs"
SECRET = "The first log's serial is 7741-QX."


def lay_out(home, client, url):
    skill = f"---\nname: audit\ndescription: How to audit logs.\n---\n{SKILL}\n"
    files = {f"work/{name}.md": f"{RULE}\n" for name in ("AGENTS", "CLAUDE", "GEMINI", "QWEN")}
    files |= {f"work/.{name}/skills/audit/SKILL.md": skill for name in ("claude", "agents", "qwen")}
    for number in range(400):
        rng = random.Random(number)
        lines = [" ".join(rng.choices(WORDS, k=14)) for _ in range(330)]
        lines[30] = SECRET if number == 0 else lines[30]
        files[f"work/logs/{number}.log"] = "\n".join(lines)
    for path, text in (files | client.files(url)).items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)


def opening_calls(tools):
    """Load the skill, and write a to-do list, in whatever way the client offers."""
    item = {"content": TODO, "status": "in_progress"}
    ways = {
        "Skill": {"skill": "audit"},
        "skill": {"name": "audit", "skill": "audit"},
        "activate_skill": {"name": "audit"},
        "ToolSearch": {"query": "select:TaskCreate", "max_results": 1},
        "todowrite": {"todos": [{**item, "priority": "high"}]},
        "update_plan": {"plan": [{"step": TODO, "status": "in_progress"}]},
        "write_todos": {"todos": [{"description": TODO, "status": "in_progress"}]},
    }
    calls = [Call(name, arguments) for name, arguments in ways.items() if name in tools]
    return calls + [Call("TaskCreate", {"subject": TODO, "description": TODO})] * ("ToolSearch" in tools)


class Agent:
    def __init__(self, tokens):
        self.tokens, self.logs, self.opening = tokens, 0, None

    def __call__(self, asked):
        is_thinking = "thinking" in asked.body and asked.body["thinking"]["type"] != "disabled"
        return self.reply(asked)._replace(thinking="What comes next?" * is_thinking)

    def reply(self, asked):
        shell = next((name for name in asked.tools if name in SHELLS), None)
        if not shell:
            return Reply("A summary that the model wrote.")
        if self.opening is None:
            self.opening = opening_calls(asked.tools)
            if not any("skill" in call.name.lower() for call in self.opening):
                self.opening.append(Call(shell, {SHELLS[shell]: "cat .agents/skills/audit/SKILL.md"}))
        if self.opening:
            return Reply("", (self.opening.pop(0),))
        if self.tokens > 0:
            self.tokens -= len(asked.last) // 4 * (self.logs > 0) + 1_000 * (len(asked.last) < 4_000)
            self.logs += 1
            return Reply(f"Log {self.logs - 1} next.", (Call(shell, {SHELLS[shell]: f"cat logs/{self.logs - 1}.log"}),))
        if SECOND in asked.last and RECALL in asked.tools:
            return Reply("", (Call(RECALL, {"pattern": "first log's serial"}),))
        return Reply("All read.")


def summary_of(asked, keeps_body):
    facts = {"tokens": asked.tokens, "status": asked.status, "problems": asked.problems, "tools": asked.tools}
    return facts | {"body": json.dumps(asked.body) if keeps_body else ""}


def main(name, folder, windows):
    client, home = CLIENTS[name], Path(folder)
    agent = Agent(windows * client.window)
    with FakeProvider(agent, window=client.window, pages=PAGES) as fake:
        lay_out(home, client, fake.url)
        environment = {"HOME": str(home), "PATH": os.environ["PATH"], **QUIET, **client.environment(fake.url)}
        environment |= {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        launcher = [sys.executable, "-m", "ctxfold", "run", "--store", str(home / "store.db"), "--"]
        commands = [*launcher, *client.start, TASK], [*launcher, *client.resume, SECOND], [*client.resume, THIRD]
        parts = []
        for command in commands:
            fake.asked.clear()
            done = subprocess.run(
                command, env=environment, cwd=home / "work", stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            calls = [each for each in fake.asked if each.api]
            requests = [summary_of(each, at >= len(calls) - 3) for at, each in enumerate(calls)]
            parts.append({"status": done.returncode, "errors": done.stderr[-2_000:], "requests": requests})
        settings = "".join((home / path).read_text() for path in client.files(fake.url))
    has_our_address = settings.count("127.0.0.1") > settings.count(fake.url)
    (home / "session.json").write_text(json.dumps({"parts": parts, "has_our_address": has_our_address}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
