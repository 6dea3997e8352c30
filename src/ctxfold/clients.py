"""How coding clients put things in force: Claude Code, Codex, opencode, Gemini CLI and pi.

A client sends each of these once, and never learns of a fold. Tool names are in lower case, without `_` or `-`.
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from ctxfold.text.patterns import lazy

Kind = Literal["tools", "answer", "mode", "todo", "task", "plan", "kept", "skill", "rules"]

_RULE_FILE = r"(?:AGENTS|CLAUDE|GEMINI|QWEN)(?:\.local|\.override)?\.md|\.claude/rules/\S{1,200}\.md"


class Convention(NamedTuple):
    kind: Kind
    tools: tuple[str, ...] = ()  # a call to one of these, with its result
    notice: re.Pattern[str] | None = None  # the opening of a block that the client sends in the user's role
    attached: re.Pattern[str] | None = None  # a block that it adds to the result of a file tool
    files: re.Pattern[str] | None = None  # a file that the model reads by itself
    is_state: bool = False  # only the newest holds


# If they cannot all fit, the earlier ones here stay.
CONVENTIONS = (
    Convention("tools", tools=("toolsearch", "toolsearchcall")),
    Convention(
        "answer",
        tools=("askuserquestion", "requestuserinput", "question", "askuser", "askfollowupquestion", "questionnaire"),
    ),
    Convention(
        "mode",
        tools=("enterplanmode", "planenter"),
        notice=lazy(
            r"(?is)<collaboration_mode>|<system-reminder>.{0,200}?\b(?:(?:plan|auto|build|delegate) mode"
            r"|operational mode)|\[plan mode active\]|You have exited plan mode"
        ),
        is_state=True,
    ),
    Convention("todo", tools=("todowrite", "writetodos", "updateplan", "todo"), is_state=True),
    Convention("task", tools=("taskcreate", "taskupdate")),
    Convention("plan", tools=("exitplanmode", "planexit"), is_state=True),
    Convention("kept"),  # the setting `keep_tools`
    Convention(
        "skill",
        tools=("skill", "activateskill", "slashcommand"),
        notice=lazy(r"<skill[ >]|<skill_content|<activated_skill|Base directory for this skill: "),
        files=lazy(r"(?:^|/)SKILL\.md$"),
    ),
    Convention(
        "rules",
        notice=lazy(rf"(?s)<(?:user|project)_(?:instructions|rules)>|.{{0,300}}?(?:{_RULE_FILE})"),
        attached=lazy(
            rf"(?s)<system-reminder>\s{{0,9}}(?:Contents of|Instructions from:?) [^\n]{{0,300}}?(?:{_RULE_FILE})"
            r"(?:(?!<system-reminder>).)*?</system-reminder>"
            r"|--- Newly Discovered Project Context ---(?:(?!--- Newly).)*?--- End Project Context ---"
        ),
        files=lazy(rf"(?:^|/)(?:{_RULE_FILE})$"),
    ),
)
BY_TOOL = {tool: convention for convention in CONVENTIONS for tool in convention.tools}

# A result in which the person turns a call down, and perhaps says why.
REFUSAL = lazy(
    r"(?:Error: )?The user (?:doesn't want to|rejected|denied)"
    r"|\[Operation Cancelled\]|(?:exec command|patch) rejected by"
)
REFUSAL_WITH_WORDS = lazy(r"the user said:|following (?:feedback|reason)|Reason: \S")
# A result that only points at an earlier one. Each holds "unchanged" or "already".
STUB = lazy(r"(?i)unchanged since (?:\w+ ){0,3}(?:read|view)|already (?:been )?(?:loaded|active)")
LONGEST_STUB = 400  # characters


class Compaction(NamedTuple):
    """How a client asks the model for a summary that is to replace its history."""

    prompt: re.Pattern[str]  # found in the request's last text
    tag: str = ""  # that the answer must be in
    # "messages": the history comes ahead of the prompt. "text": it is inside the prompt, with its results cut.
    # "answer": the model is to check the summary that it has just given.
    holds: Literal["messages", "text", "answer"] = "messages"


COMPACTIONS = (
    Compaction(
        lazy(r"\A(?:CRITICAL: [\s\S]{0,600}?)?Your task is to create a detailed summary of th(?:e c|is c)"), "summary"
    ),
    Compaction(lazy(r"\AYou are performing a CONTEXT CHECKPOINT COMPACTION")),
    Compaction(lazy(r"\A.{0,600}\s*First, reason in your .{0,60}<state_snapshot>"), "state_snapshot"),
    Compaction(lazy(r"\ACritically evaluate the <state_snapshot> you just generated"), holds="answer"),
    Compaction(lazy(r"\AHere is the conversation so far:\s+<conversation>"), holds="text"),
    Compaction(lazy(r"\A<conversation>[\s\S]*>\n\nThe messages above are (?:a|NEW) conversation"), holds="text"),
    Compaction(lazy(r"\A# Conversation\n[\s\S]*# Instructions\nThe messages above are earlier context"), holds="text"),
)
OWN_INSTRUCTIONS = lazy(
    r"\n(?:Additional Instructions:\n|Additional focus: )"
)  # in that prompt, or in its system prompt
STANDING_INSTRUCTIONS = lazy(r"(?im)^#+ Compact instructions")  # in a rule file
QUOTED_TURN = lazy(r"(?m)^\[(?:User|Assistant(?: tool calls?)?|Tool result)\]: ")
QUOTED_END = lazy(r"\n</conversation>|\n# Instructions\nThe messages above")
# How the text opens in which a client gives the summary back. Any other only quotes one.
SUMMARY = lazy(
    r"\s{0,9}(?:This session is being continued|The conversation history before this point|Another language model"
    r"|<state_snapshot>|\[ctxfold summary )"
)
# What clients put around a summary, so that the roles still alternate.
FILLER = lazy(r"What did we do so far\?\Z|Got it\. Thanks for the (?:additional )?context!\Z")

# File tools and shells, and what their arguments are called.
READERS = frozenset({"read", "readfile", "view", "viewfile", "openfile", "cat", "readtextfile"})
WRITERS = frozenset({"write", "writefile", "createfile", "create", "writetofile", "savefile"})
SEARCHERS = frozenset(
    {"grep", "glob", "ls", "list", "find", "listdir", "listdirectory", "listfiles", "searchfiles", "grepfiles"}
    | {"grepsearch", "searchfilecontent", "codesearch"}
)
REPORTERS = frozenset({"task", "agent", "waitagent", "delegatetoagent", "subagent"})
PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "filename", "file", "target_file")
CONTENT_KEYS = ("content", "file_text", "contents", "text")
COMMAND_KEYS = ("command", "cmd", "commands")
EDIT_KEYS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
)
RANGE_KEYS = ("offset", "start_line", "view_range", "limit", "end_line")
IDLE_KEYS = frozenset({"description", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens", "justification"})


def tool_key(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
