"""A research agent reads far more than its budget holds, then looks an early page up again."""

from pydoc_data.topics import topics

from agent import MODEL, Agent, calls, says

from ctxfold import Context


def list_topics():
    """List the topics of Python's language reference."""
    return "\n".join(topics)


def read_topic(name: str):
    """Read one topic."""
    return topics[name]


READING = ["try", "raise", "with", "context-managers", "exceptions", "execmodel", "yield", "for", "while", "function"]
SCRIPT = [
    calls("list_topics"),
    *(calls("read_topic", name=name) for name in [*READING, "class", "import", "naming", "assignment", "calls"]),
    calls("ctxfold_recall", ref="5", pattern="discard"),
    says("A return in a finally clause discards the saved exception (see #5)."),
]

ctx = Context(MODEL, budget=10_000, store=":memory:", preset="research", max_tool_tokens={"read_topic": 900})
agent = Agent(ctx, "You research questions about Python, and cite what you read.", [list_topics, read_topic], SCRIPT)
print(agent.ask("What happens to an exception when a finally clause returns? Read widely before you answer."))
print(f"\nThe last tool result:\n{agent.messages[-2]['content']}\n\n{ctx.report}")
