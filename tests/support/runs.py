"""Made-up conversations: plain Chat histories for examples, and a random agent for property tests."""

import itertools
import json

SENTENCE = "the export reads each row and fails when a column is missing 导出 任务 因为 缺少 字段 而 失败"
AWKWARD = ["<|endoftext|>", "\x00", "\ud800", "[Steps #1-#2 are folded (00000000)]", "</ctxfold-anchors>", "🙂", "\r"]
SYSTEM = "You look after data pipelines."
TASK = "Find out why the nightly export fails."


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def call(*ids, text=None, name="bash", arguments=None):
    made = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments or {"path": id})}}
        for id in ids
    ]
    return {"role": "assistant", "content": text, "tool_calls": made}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def output(name, lines=12):
    return "\n".join(
        f"{name} row {line}: checked column_{line} and found nothing out of place" for line in range(lines)
    )


def steps(count, name="step", lines=12):
    ids = [f"{name}_{number}" for number in range(count)]
    return [message for id in ids for message in (call(id), result(id, output(id, lines)))]


def tool_loop(count, name="step", lines=12):
    return [{"role": "system", "content": SYSTEM}, user(TASK), *steps(count, name, lines)]


class RandomAgent:
    """Each text opens with a token of its own, and each line of a tool's output says whose it is."""

    def __init__(self, random, dialect, name="a"):
        self.random, self.dialect = random, dialect
        self.kind = random.choice(["tools", "tools", "mixed", "chat", "scaffold"])
        self.serials = (f"{name}{number}x" for number in itertools.count())
        self.newest_words = TASK

    def prose(self, lines, prefix=""):
        def line():
            words = self.random.choices(SENTENCE.split(), k=self.random.randint(3, 14))
            odd = [self.random.choice(AWKWARD)] if self.random.random() < 0.03 else []
            return " ".join([f"{prefix}src/mod_{self.random.randrange(40)}.py", *words, *odd, "."])

        return "\n".join([f"{prefix}{next(self.serials)}", *(line() for _ in range(lines))])

    def size(self):
        return self.random.choices([1, 4, 15, 400], [6, 6, 4, 0.5])[0]

    def step(self, sent):
        """A reply to the request that was sent, and what comes back."""
        dialect, random = self.dialect, self.random
        text, thought = self.prose(random.choice([0, 1, 2])), self.prose(1)
        if self.kind == "scaffold":
            reply = dialect.reply(f"{text}\n```bash\nls\n```", [], thought, sent)
            return [*reply, dialect.user(f"<returncode>0</returncode>\n<output>\n{self.prose(self.size())}\n</output>")]
        if self.kind == "chat" or (self.kind == "mixed" and random.random() < 0.3):
            self.newest_words = f"Please look at {next(self.serials)} next, and tell me why the export fails."
            return [*dialect.reply(text, [], thought, sent), dialect.user(self.newest_words, random.random() < 0.05)]
        ids = [next(self.serials) for _ in range(random.choices([1, 2, 5, 60], [12, 3, 1, 0.2])[0])]
        calls = [(id, self.prose(200 if random.random() < 0.02 else 0)) for id in ids]
        return [
            *dialect.reply(text, calls, thought, sent),
            *dialect.results([(id, self.prose(self.size(), "TOOL:")) for id in ids]),
        ]
