"""The agent loop that the examples share.

With no arguments an example follows a script, and needs no key. Give it a model's name to use a real one through the
`openai` package, which reads OPENAI_API_KEY and OPENAI_BASE_URL.
"""

import itertools
import json
import sys

LIVE_MODEL = sys.argv[1] if len(sys.argv) > 1 else None
MODEL = LIVE_MODEL or "gpt-4o"
MOST_STEPS = 80

_call_numbers = itertools.count(1)


def says(text):
    return {"role": "assistant", "content": text}


def calls(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments, ensure_ascii=False)}
    call = {"id": f"call_{next(_call_numbers)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def definition(function):
    names = list(function.__annotations__)
    parameters = {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}
    return {
        "type": "function",
        "function": {"name": function.__name__, "description": function.__doc__, "parameters": parameters},
    }


class Agent:
    def __init__(self, ctx, system, functions, script, ctxfold_tools=("recall",)):
        self.ctx, self.script = ctx, iter(script)
        self.functions = {function.__name__: function for function in functions}
        self.tools = [*map(definition, functions), *ctx.tools(*ctxfold_tools, format="chat")]
        self.messages = [{"role": "system", "content": system}]
        self.view = []
        if not LIVE_MODEL:
            print("The model's replies are scripted. Name a model to use a real one.\n")

    def ask(self, text):
        """Run tools until the model answers."""
        self.messages.append({"role": "user", "content": text})
        for _ in range(MOST_STEPS):
            self.view = self.ctx.fit(self.messages, tools=self.tools)
            if self.ctx.report.folded:
                print(f"  ctxfold: {self.ctx.report}")
            self.messages.append(reply := self.reply())
            if not reply.get("tool_calls"):
                return reply["content"]
            for call in reply["tool_calls"]:
                self.messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": self.run(**call["function"])}
                )
        return f"No answer after {MOST_STEPS} steps."

    def reply(self):
        if not LIVE_MODEL:
            return next(self.script)
        from openai import OpenAI

        response = OpenAI().chat.completions.create(model=LIVE_MODEL, messages=self.view, tools=self.tools)
        self.ctx.observe(response.usage)
        return response.choices[0].message.to_dict()

    def run(self, name, arguments):
        if name.startswith("ctxfold_"):
            return self.ctx.run_tool(name, arguments)
        try:
            return self.functions[name](**json.loads(arguments))
        except Exception as error:
            return f"Error: {error!r}"
