"""A random session of a coding client, which keeps the truth that its views are checked against."""

import itertools
import json

from tests.support.runs import SYSTEM, TASK, output

PLAN_MODE = "<system-reminder>\nPlan mode is active. You MUST NOT make any edits. {}\n</system-reminder>"
BUILD_MODE = "<system-reminder>\nYou have exited plan mode. You can now make edits. {}\n</system-reminder>"


class CodingSession:
    def __init__(self, random, dialect):
        self.random, self.dialect = random, dialect
        self.history = [*dialect.opening(SYSTEM), dialect.user(TASK)]
        self.sent = dialect.body(SYSTEM, self.history[:])
        self.serials = (f"k{number}x" for number in itertools.count(1000))
        self.said, self.lasting, self.states = [TASK], [], {}  # all in force: the person's, the client's, the newest
        self.files, self.failed, self.calls = {}, set(), set()
        self.requests = {}  # for each command, the words that it followed

    def step(self):
        moves = {self.read: 6, self.edit: 6, self.run: 6, self.query: 2, self.speak: 2}
        moves |= {self.answer: 0.5, self.todo: 1, self.skill: 0.3}
        self.random.choices(list(moves), moves.values())[0]()

    def call(self, tool, arguments, result):
        id = next(self.serials)
        self.calls.add(json.dumps(arguments))
        self.history += self.dialect.reply("On it.", [(id, tool, arguments)], "Hm.", self.sent)
        self.history += self.dialect.results([(id, result)])

    def speak(self):
        words = self.random.choice(["Now see to {}, and keep it short.", "顺便说一下，{} 那边下周要上线。"])
        self.said.append(words.format(next(self.serials)))
        text = self.said[-1]
        if self.random.random() < 0.4:
            self.states["mode"] = self.random.choice([PLAN_MODE, BUILD_MODE]).format(next(self.serials))
            text = f"{self.states['mode']}\n{text}"
        self.history += self.dialect.reply("That is done.", [], "Hm.", self.sent)
        self.history.append(self.dialect.user(text))

    def answer(self):
        self.said.append(f'User has answered your questions: "Which queue?"="the one called {next(self.serials)}"')
        self.call("AskUserQuestion", {"questions": [{"question": "Which queue?"}]}, self.said[-1])

    def todo(self):
        self.states["todo"] = f"Mend {next(self.serials)}"
        self.call("TodoWrite", {"todos": [{"content": self.states["todo"], "status": "pending"}]}, "Todos changed.")

    def skill(self):
        name = next(self.serials)
        self.lasting.append(f"# {name}\n\nDeploy only with `ship --{name}`.\n\n  - Never on a Friday.")
        self.call("skill", {"name": name}, self.lasting[-1])

    def read(self):
        path = f"/repo/mod_{self.random.randrange(4)}.py"
        lines = self.files.setdefault(path, [line for _ in range(8) for line in self._function()])
        if self.random.random() < 0.5:
            self.call("bash", {"command": f"cd /repo && cat {path[6:]}"}, "\n".join(lines))
        else:
            self.call("Read", {"file_path": path}, "\n".join(f"{at:6}\t{line}" for at, line in enumerate(lines, 1)))

    def edit(self):
        if not self.files:
            return self.read()
        path = self.random.choice(list(self.files))
        lines = self.files[path]
        at = self.random.choice([at for at, line in enumerate(lines) if "load" in line])
        old, new = lines[at], f"        value = load_{next(self.serials)}(row)"
        if self.random.random() < 0.2:
            arguments = {"file_path": path, "old_string": old + "  # gone", "new_string": new}
            return self.call("Edit", arguments, "<tool_use_error>String to replace not found.</tool_use_error>")
        lines[at] = new
        if self.random.random() < 0.5:
            return self.call("Edit", {"file_path": path, "old_string": old, "new_string": new}, "It was updated.")
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return self.call("apply_patch", {"input": patch}, f"Success. Updated the following files:\nM {path}")

    def run(self):
        name = next(self.serials)
        result = output(name, self.random.choice([1, 5, 40]))
        if self.random.random() < 0.4:
            self.failed.add(f"refund {name}")
            result = self.random.choice([f"{result}\n[exit 3]", '{"success": false, "code": 7}', "失败：余额不足"])
        self.requests[f"refund {name}"] = self.said[-1]
        self.call("bash", {"command": f"refund {name}"}, result)

    def query(self):
        name = next(self.serials)
        rows = [f"shop_{name}_{row} | {self.random.randrange(9_999)} | open" for row in range(30)]
        self.call("sql", {"query": f"SELECT * FROM {name}"}, "\n".join([f"shop_of_{name} | revenue | state", *rows]))

    def _function(self):
        name = next(self.serials)
        body = [f"        value = load_{next(self.serials)}(row)" for _ in range(self.random.randint(2, 8))]
        return [f"def handle_{name}(rows):", f"    for row in rows_{name}:", *body, f"    return value_{name}", ""]
