"""Has a real client write a short log, and packs it into real_logs/: python -m tests.replay.record NAME EMPTY_FOLDER

Run it as tests/clients/sandbox.py is run, with no network but loopback. The session has parallel calls, a failing
command, a subagent where the client has them, two resumptions and a compaction.
"""

import json
import os
import platform
import random
import re
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from io import BytesIO
from pathlib import Path

from tests.clients.real import CLAUDE, CLIENTS, QUIET
from tests.clients.sandbox import SHELLS, WORDS
from tests.replay.real import REAL_LOGS, SUBTASK, TASK, place_of
from tests.support.fake_provider import Call, FakeProvider, Reply

SUMMARY = "The logs were read."
ASKS_FOR_A_SUMMARY = re.compile("detailed summary of the|CHECKPOINT COMPACTION|state_snapshot")
DELEGATIONS = {
    "Agent": Call("Agent", {"description": "Count", "prompt": SUBTASK, "run_in_background": False}),
    "task": Call("task", {"description": "Count", "prompt": SUBTASK, "subagent_type": "general"}),
    "invoke_agent": Call("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK}),
    "collaboration": Call("spawn_agent", {"message": SUBTASK, "task_name": "count"}),
}
LONGEST_PROMPT = 200  # characters that are kept of the client's own texts


class Model:
    def __init__(self):
        self.steps, self.has_counted, self.calls = [], False, []

    def __call__(self, asked):
        shell = next((name for name in asked.tools if name in SHELLS), None)
        if not shell or ASKS_FOR_A_SUMMARY.search(asked.last):
            return Reply(SUMMARY)
        outputs = sorted(set(re.findall(r"query_\d+_0", asked.text)))
        self.calls.append({"input": asked.tokens, "cached": asked.cached, "outputs": outputs})
        if "x-openai-subagent" in asked.headers or not (TASK in asked.text or SUMMARY in asked.text):
            return self._as_subagent(asked, shell)
        if not self.steps:
            return Reply("All read.")
        if (step := self.steps.pop(0)) is DELEGATIONS:
            ways = [step[name] for name in asked.tools if name in step]
            return Reply("I will delegate.", tuple(ways[:1]) or (Call(shell, {SHELLS[shell]: "true"}),))
        return Reply(
            "Next. 我来看看。", tuple(Call(shell, {SHELLS[shell]: each}) for each in step), "The logs come first."
        )

    def _as_subagent(self, asked, shell):
        if not self.has_counted:
            self.has_counted = True
            return Reply("Counting.", (Call(shell, {SHELLS[shell]: "cat logs/9.log"}),))
        is_asked_to = "complete_task" in asked.tools
        return Reply("Twelve.", (Call("complete_task", {"result": {"response": "Twelve."}}),) * is_asked_to)


def amend(path, settings):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def force_compaction(name, home, tokens):
    """Returns the options for the next command."""
    if name == "pi":
        compaction = {"reserveTokens": CLIENTS[name].window - tokens + 100, "keepRecentTokens": 400}
        amend(home / ".pi/agent/settings.json", {"compaction": compaction})
    elif name == "gemini":
        amend(home / ".gemini/settings.json", {"model": {"compressionThreshold": 0.001}})
    elif name == "opencode":
        provider = json.loads((config := home / ".config/opencode/opencode.json").read_text())["provider"]
        provider["anthropic"]["models"] = {CLAUDE: {"limit": {"context": tokens + 900, "output": 1_000}}}
        amend(config, {"provider": provider, "compaction": {"preserve_recent_tokens": 600}})
    return ["-c", f"model_auto_compact_token_limit={tokens - 200}"] * (name == "codex")


def play(name, home):
    """Returns the files that are no log of the client's."""
    client, model = CLIENTS[name], Model()
    with FakeProvider(model, binding=False) as fake:
        spawn = b'"name": "spawn_agent"'
        fake.rewrite = lambda frames: [
            each.replace(spawn, b'"namespace": "collaboration", ' + spawn) for each in frames
        ]
        files = client.files(fake.url)
        for log, rng in enumerate(map(random.Random, range(10))):
            rows = [" ".join([f"query_{log}_{row}", *rng.choices(WORDS, k=14)]) for row in range(12)]
            files[f"work/logs/{log}.log"] = "\n".join(rows)
        for path, text in files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        environment = {"HOME": str(home), "PATH": os.environ["PATH"], **QUIET, **client.environment(fake.url)}

        def run(command, *steps):
            model.steps = list(steps)
            command = [each for each in command if each not in ("--agent", "--permission-mode", "plan")]
            options = {"env": environment, "cwd": home / "work", "stdin": subprocess.DEVNULL}
            return subprocess.run(command, **options, stdout=subprocess.PIPE, text=True, check=True).stdout

        def cat(*logs):
            return [f"cat logs/{log}.log" for log in logs]

        subagents = ["--enable", "multi_agent_v2"] * (name == "codex")
        run([*client.start, *subagents, TASK], cat(0), cat(1, 2), cat(99), DELEGATIONS, cat(3), ["sleep 9"])
        run([*client.resume, "Now read one more."], cat(4))
        if name == "claude":
            run([*client.resume, "/compact"])
        run([*client.resume, *force_compaction(name, home, model.calls[-1]["input"]), "Sum it all up."], cat(5))
        extra = {"received.json": json.dumps(model.calls)}
        if name == "opencode":
            [session] = json.loads(run(["opencode", "session", "list", "--format", "json"]))
            extra["export.json"] = run(["opencode", "export", session["id"]])
    return extra


def anonymous(text, home):
    path = str(home)[1:]
    return text.replace(path, "home/user").replace(path.replace("/", "-"), "home-user")


def scrubbed(text, home):
    """Without this machine's names, and with the client's prompts cut short."""

    def cut(found):
        words = json.loads(found[0])
        if len(words) <= LONGEST_PROMPT or "query_" in words:
            return found[0]
        closing_tag = re.search(r"</[\w-]+>\s*\Z|\Z", words)[0]
        return json.dumps(f"{words[:80]} [cut] {closing_tag}", ensure_ascii=False)

    text = re.sub(r"/tmp/[\w./-]*", "/opt", anonymous(text, home)).replace(platform.release(), "6")
    return re.sub(r'"(?:[^"\\]|\\.)*+"', cut, text)


def scrubbed_database(path, home):
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(":memory:")) as copy:
        copy.create_function("scrubbed", 1, lambda text: text and scrubbed(text, home))
        source.backup(copy)
        for (table,) in copy.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table not in ("session", "message", "part"):
                copy.execute(f"DELETE FROM `{table}`")
        copy.executescript(
            "UPDATE session SET directory = scrubbed(directory), path = scrubbed(path);"
            "UPDATE message SET data = scrubbed(data); UPDATE part SET data = scrubbed(data); VACUUM"
        )
        return copy.serialize()


def main(name, home):
    texts, place = play(name, home), place_of(name, home).path
    texts |= {
        str(path.relative_to(home)): path.read_text() for path in place.rglob("*.json*") if path.suffix != ".record"
    }
    files = {anonymous(path, home): scrubbed(text, home).encode() for path, text in texts.items()}
    if place.is_file():
        files[str(place.relative_to(home))] = scrubbed_database(place, home)
    with tarfile.open(REAL_LOGS / f"{name}.tar.xz", "w:xz") as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, BytesIO(data))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
