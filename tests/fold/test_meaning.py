"""What a history has set up must hold after a fold: settings, tools, citations, running calls and thinking."""

import base64
import json
import random
import struct
import zlib

import pytest

from ctxfold import BudgetError, Context, count_tokens
from tests.fold.test_guarantees import SEEDS
from tests.support.dialects import DIALECTS, SCHEMA, text_in
from tests.support.fake_provider import check
from tests.support.runs import SYSTEM, TASK, assistant, output, steps, user

BUDGET = 5_000
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1_024}}
EFFORTS = ["low", "medium", "high"]
STRATEGIES = [None, None, "truncate", "priority", "mask", "window"]


class Run:
    """An agent that now and then does one of its `events`. They follow a step, and return what they add."""

    def __init__(self, seed, model):
        self.random, self.dialect = random.Random(f"{seed} {model}"), DIALECTS[self.api]()
        self.dialect.model = model
        self.history, self.running, self.number = [self.dialect.user(TASK)], [], 0

    def body(self):
        return self.dialect.body(SYSTEM, self.history)

    def step(self, sent):
        self.number += 1
        self.sent, id = sent, f"c{self.number}"
        self.reply = self.dialect.reply("Next.", [(id, f"cat {id}")], f"Hm, {id}.", sent)
        self.results = self.dialect.results([(id, output(id, self.random.choice([2, 12, 25])))])
        after = self.random.choice(self.events)(self) if self.random.random() < 0.6 else []
        if self.random.random() < 0.2:
            self.reply[0]["priority"] = "high"  # so that the rounds which stay are not only the newest
        self.history = [*self.history, *self.reply, *self.results, *after]

    def answering(self, words):
        """In place of the step."""
        self.reply, self.results = self.dialect.reply("Done.", [], "Hm.", self.sent), [words]


class Anthropic(Run):
    api = "anthropic"

    def body(self):
        return super().body() | THINKING

    def effort(self):
        text = self.random.choice([{}, {"content": f"Rule {self.number} holds."}])
        return [{"role": "system", "output_config": {"effort": self.random.choice(EFFORTS)}, **text}]

    def reminder(self):
        return [{"role": "system", "content": f"Only now: {self.number}.", "clear_at": "next_user_message"}]

    def tool(self):
        if '"tool_definition"' in json.dumps(self.history) and self.random.random() < 0.7:
            kind, tool = self.random.choice(["addition", "removal"]), {"type": "tool_reference", "name": "ship"}
        else:
            kind, tool = "addition", {"type": "tool_definition", "definition": {"name": "ship", "input_schema": SCHEMA}}
        return [{"role": "system", "content": [{"type": f"tool_{kind}", "tool": tool}]}]

    def document(self):
        source = {"type": "text", "media_type": "text/plain", "data": output("page", 8)}
        block = {"type": "document", "title": f"Doc {self.number}", "source": source, "citations": {"enabled": True}}
        self.answering(user([block, {"type": "text", "text": "Please read this as well."}]))
        return []

    def citation(self):
        blocks = [block for each in self.sent["messages"] for block in each.get("content", ()) if "title" in block]
        for index, block in list(enumerate(each for each in blocks if isinstance(each, dict)))[-1:]:
            cited = {"type": "char_location", "document_index": index, "document_title": block["title"]}
            self.reply[0]["content"][1]["citations"] = [cited]
        return []

    def background(self):
        [result] = self.results[0]["content"]
        if self.running and self.random.random() < 0.5:
            late = {"type": "tool_result", "tool_use_id": self.running.pop(0), "content": "Built.", "status": "failed"}
            self.results[0]["content"].append(late)
        elif len(self.running) < 2:
            result["status"] = "running"
            self.running.append(result["tool_use_id"])
        return []

    events = (effort, reminder, tool, document, citation, background)

    @staticmethod
    def in_force(body):
        state = {}
        for index, message in enumerate(messages := body["messages"]):
            if message["role"] != "system":
                continue
            state |= message.get("output_config", {})
            is_read = "clear_at" not in message or all(later["role"] != "user" for later in messages[index:])
            content = message.get("content", [])
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] != "text":
                    state["ship"] = block["type"]
                elif is_read:
                    state[block["text"]] = True
        return state


class Responses(Run):
    api = "responses"

    def effort(self):
        return [{"type": "configuration_update", "reasoning": {"effort": self.random.choice(EFFORTS)}}]

    def format(self):
        return [{"type": "configuration_update", "text": {"format": {"type": "json_schema", "name": f"{self.number}"}}}]

    def tool(self):
        tool = {"type": "function", "name": self.random.choice(["ship", "lint"])}
        change = self.random.choice([{"add": [{"definition": tool}]}, {"remove": [tool]}, {"replace": []}])
        return [{"type": "configuration_update", "tools": change}]

    def more_tools(self):
        tools = [{"type": "function", "name": f"tool_{self.number}"}]
        return [{"type": "additional_tools", "role": "developer", "tools": tools}]

    def rule(self):
        return [{"role": self.random.choice(["developer", "system"]), "content": f"Rule {self.number} holds."}]

    def clock(self):
        return [{"type": "current_time_reminder", "id": f"time_{self.number}", "current_time": f"{self.number}"}]

    def background(self):
        if self.running and self.random.random() < 0.5:
            return self.dialect.results([(self.running.pop(0), "Built.")])
        if len(self.running) < 2:
            self.reply[-1]["async"], self.results = True, []
            self.running.append(self.reply[-1]["call_id"])
        return []

    events = (effort, format, tool, more_tools, rule, clock, background)

    @staticmethod
    def in_force(body):
        state, tools = {}, set()
        for item in body["input"]:
            if item.get("type") == "additional_tools":
                tools |= {tool["name"] for tool in item["tools"]}
            elif change := item.get("tools"):
                tools = set() if "replace" in change else tools - {tool["name"] for tool in change.get("remove", ())}
                tools |= {entry["definition"]["name"] for entry in change.get("add", ())}
            elif item.get("role") in ("developer", "system"):
                state |= {line: item["role"] for line in text_in(item["content"]).split("\n") if "Rule" in line}
            state |= {key: item[key] for key in ("reasoning", "text", "current_time") if key in item}
        return state, tools


class Converse(Run):
    api = "converse"

    def body(self):
        return super().body() | {"additionalModelRequestFields": THINKING}

    def tool(self):
        return [{"role": "system", "content": [{self.random.choice(["toolAddition", "toolRemoval"]): {"tool": {}}}]}]

    def document(self):
        block = {"name": f"Doc {self.number}", "format": "txt", "source": {"bytes": output("page", 8).encode()}}
        self.answering(user([{"document": block}, {"text": "Please read this as well."}]))
        return []

    def citation(self):
        names = [
            one["document"]["name"] for each in self.sent["messages"] for one in each["content"] if "document" in one
        ]
        if names:
            cited = {"title": names[-1], "location": {"documentChar": {"documentIndex": len(names) - 1}}}
            self.reply[0]["content"][1] = {"citationsContent": {"content": [{"text": "So."}], "citations": [cited]}}
        return []

    events = (tool, document, citation)

    @staticmethod
    def in_force(body):
        return [block for message in body["messages"] if message["role"] == "system" for block in message["content"]][
            -1:
        ]


RUNS = {
    "claude-opus-5-5": Anthropic,
    "claude-opus-4-8": Anthropic,
    "claude-haiku-4-5": Anthropic,
    "deepseek-v4-pro": Anthropic,
    "gpt-5.5": Responses,
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0": Converse,
    "global.anthropic.claude-fable-5-1": Converse,
}


@pytest.mark.parametrize("model", RUNS)
@pytest.mark.parametrize("seed", SEEDS[: max(len(SEEDS) * 3 // 4, 1)])
def test_every_view_is_valid_and_leaves_the_same_in_force(seed, model):
    run = RUNS[model](seed, model)
    context = Context(budget=BUDGET, store=":memory:", strategy=STRATEGIES[seed % len(STRATEGIES)])
    for _ in range(45):
        sent = context.fit_request(body := run.body())
        assert run.dialect.problems(sent) == []
        assert count_tokens(sent) <= BUDGET
        assert run.in_force(sent) == run.in_force(body)
        assert context.report.repairs == ()
        assert "Built." in text_in(sent[run.dialect.field][-1]) or "Built." not in text_in(run.history[-1])
        run.step(sent)
    assert context.report.folds


def claude_steps(count, content=None):
    dialect, history = DIALECTS["anthropic"](), [user(TASK)]
    for number in range(count):
        history.append(assistant([{"type": "tool_use", "id": f"c{number}", "name": "look", "input": {}}]))
        history += dialect.results([(f"c{number}", content(number) if content else output("row"))])
    return history


def screenshot(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(png).decode()}
    return [{"type": "image", "source": source}]


def claude(budget=BUDGET, **settings):
    return Context("claude-opus-5-5", budget, store=":memory:", **settings)


@pytest.mark.parametrize("strategy", [None, "truncate"])
@pytest.mark.parametrize("large", [0, 12, 24])
def test_one_large_image_lowers_the_limit_on_their_number(large, strategy):
    history = claude_steps(25, lambda number: screenshot(2_001 if number == large else 200, 100))
    assert check("anthropic", {"messages": history}) != []
    assert check("anthropic", {"messages": claude(100_000, strategy=strategy).fit(history)}) == []


@pytest.mark.parametrize(("count", "side"), [(20, 8_000), (40, 2_000)])
def test_images_within_the_limits_are_left_alone(count, side):
    history = claude_steps(count, lambda _: screenshot(side, 50))
    assert claude(100_000).fit(history) == history


def test_an_image_that_is_too_large_goes_alone():
    history = claude_steps(4, lambda number: screenshot(100, 9_000 if number == 3 else 100))
    view = claude(100_000, strategy="truncate").fit(history)
    assert view[:-1] == history[:-1] and "The image in #8 is folded" in text_in(view[-1])


def test_a_citation_of_its_own_rounds_search_stays():
    page = {"type": "web_search_result", "url": "https://example.org/a", "title": "A", "encrypted_content": "E"}
    reply = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [page]},
        {"type": "text", "text": "So.", "citations": [{"type": "web_search_result_location", "url": page["url"]}]},
    ]
    history = [*claude_steps(30), assistant(reply), user("Thanks.")]
    view = claude().fit(history)
    assert len(view) < len(history) and view[-2] is history[-2]


def test_a_turn_that_thought_only_once_still_opens_with_that_thought():
    history, thought = claude_steps(40), {"type": "thinking", "thinking": "Look at each.", "signature": "s"}
    history[1]["content"].insert(0, thought)
    context = Context("claude-haiku-4-5", 3_000, store=":memory:")
    for end in range(3, len(history) + 1, 2):
        view = context.fit(history[:end])
        assert check("anthropic", {"model": "claude-haiku-4-5", "messages": view, **THINKING}, binding=False) == []
        assert json.dumps(view).count("Look at each.") == 1
    assert context.report.folds > 1


def test_later_system_messages_keep_their_own_role_and_name():
    later = [{"role": "developer", "content": "Use UTC."}, {"role": "system", "name": "audit", "content": "Log all."}]
    history = [user(TASK), *steps(1, "a"), later[0], *steps(1, "b"), later[1], *steps(30)]
    assert Context("gpt-4o", 2_000, store=":memory:").fit(history)[1:3] == later


def test_an_old_request_for_compaction_is_not_made_again():
    dialect, trigger = DIALECTS["responses"](), {"type": "compaction_trigger"}
    history = [user(TASK), assistant("Well."), trigger, assistant(output("row", 200)), user("Go on."), trigger]
    sent = Context(budget=1_000, store=":memory:").fit_request(dialect.body(SYSTEM, history))
    assert check("responses", sent) == [] and sent["input"][-1] is trigger


def test_the_log_tells_how_a_call_in_the_background_ended():
    dialect = DIALECTS["responses"]()
    history = [
        user(TASK),
        {"type": "function_call", "call_id": "job", "name": "build", "arguments": "{}", "async": True},
    ]
    for number in range(30):
        history += dialect.reply("Next.", [(f"c{number}", "ls")], "Hm.", None)
        history += dialect.results([(f"c{number}", output("row")), *[("job", "Linking failed.")] * (number == 9)])
    sent = Context(budget=4_000, store=":memory:").fit_request(dialect.body(SYSTEM, history))
    assert dialect.problems(sent) == []
    [log] = [item["output"] for item in sent["input"] if "Linking failed." in text_in(item)]
    assert "in the background" in log


def test_an_output_that_names_no_call_is_no_stray():
    news = {"type": "function_call_output", "name": "watcher", "output": "The build is red."}
    history = [user(TASK), assistant(output("row", 200)), user("Go on."), assistant("Waiting."), news]
    assert Context("gpt-5", 1_000, store=":memory:", format="responses").fit(history)[-1] is news


def test_tools_that_were_added_later_are_never_dropped_in_silence():
    tools = [{"type": "function", "name": "ship", "description": output("use", 100)}]
    history = [
        user(TASK),
        {"type": "additional_tools", "role": "developer", "tools": tools},
        assistant("Ok."),
        user("Go."),
    ]
    with pytest.raises(BudgetError, match="later tools"):
        Context("gpt-5", 1_000, store=":memory:").fit(history)
