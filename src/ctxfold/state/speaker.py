"""Tells a person's words from the other things that arrive in the user's role."""

from __future__ import annotations

import re
from collections.abc import Callable

from ctxfold.messages import Json, Message
from ctxfold.text.pasted import Span, outside, tagged_spans
from ctxfold.text.patterns import lazy

IsUser = Callable[[Json], bool | None]

ANCHORS_TAG = "ctxfold-anchors"
_GLANCE = 400  # characters read at the start of a message, or at the end of a reply's prose

# Blocks that clients add to a user message.
_NOTICE = lazy(
    rf"<(/?)(?=[a-z])({ANCHORS_TAG}|system[-_](?:reminder|notice|notification|message|warning|info)|reminder(?:Instructions)?"
    r"|environment_(?:context|details|info)|(?:user|project)_(?:instructions|info|rules|layout|shell_command)"
    r"|(?:local-command|bash)-(?:stdout|stderr|caveat)|command-(?:name|message|args)|[a-z]+[-_]notification"
    r"|[a-z-]{1,30}-hook|ide_[a-z_]{1,30}|workspace_info|editorContext|additional_data|attached_files|attachments"
    r"|skill(?:_content)?|activated_skill|collaboration_mode|session_context|loaded_context"
    r"|file_contents?|folder_content|turn_aborted)(?: [^<>\n]{0,300})?>"
)
_PROJECT_FILE = lazy(
    r"\s{0,9}(?:#+ |Contents of |Instructions from:? )\S{0,200}?\b[A-Z]{4,12}\.md(?: instructions| \(|:?\n)"
)
_SKILL = "Base directory for this skill: "
_COMMAND = lazy(r"<command-(?:name|args)>\s*([^<\s][^<]*+(?:<(?!/command-)[^<]*+)*+)</command-")
_STATUS_LINE = lazy(r"\[Request interrupted[^\]\n]{0,40}\]\s*|Caveat: The messages below were generated[^\n]*\s*")

# How scaffolds wrap output that they send in the user's role.
_ENVELOPE = lazy(
    r"\s{0,9}(?:(?:[\w ]{1,40}:\s{1,4})?<(?:return_?code|exit_?code|output|stdout|stderr|observation|error"
    r"|(?:(?:tool|function|execution|command)_(?:call_|use_)?)?(?:results?|response|output|error))[ >]"
    r"|(?:observation|(?:tool|function|execution|code) (?:call )?(?:output|result|response|error)s?|exit ?code"
    r"|观察(?:结果)?|(?:工具|执行)(?:结果|输出|返回))(?: of \[[^\]\n]{1,60}\])? ?[:：]"
    r"|\[[a-z]+_[a-z_]+(?: for [^\n]{1,300})?\] Result:|```(?:tool_)?outputs?\n)",
    re.IGNORECASE,
)
# Actions that no reply would show to a person, matched near its end.
_ACTION = lazy(
    r"</(?:function|invoke|execute|tool|[a-z]+_[a-z_]+)>\s*\Z|<end_(?:code|action)>"
    r"|^(?:Action(?: Input| \d+)?|行动|动作) ?[:：]",
    re.MULTILINE,
)
_JSON_ACTION = lazy(r'"(?:action_input|tool|tool_name|tool_calls?|keystrokes)"\s?:')
_SHELLS = frozenset({"bash", "sh", "shell", "zsh", "console", "powershell", "cmd"})
_SCRIPTS = frozenset({"", "python", "py", "ipython", "sql"})
_INTENT = r"\b(?:let me|let's|let us|i'll|i will|i need to|i should|i'm going to)\b"
_ACTS = lazy(rf"{_INTENT}|让我|我来|我先|我将|我需要")
_PROBES = lazy(
    rf"{_INTENT}(?: \w+){{0,2}} (?:check|run|look|see|inspect|examine|explore|search|verify|list|read|open|find)\b"
    r"|^(?:thought|discussion|思考)\b|我[来先]?(?:看看|查看|检查|运行|执行)",
    re.MULTILINE,
)
_ADDRESSES = lazy(r"\b(?:you|your|let me know)\b|[你您请]")
_SHOWS = lazy(r"\b(?:here's|here is|for example)\b|\b(?:run|try|use)(?: this| these|:)|例如|如下|可以用|试试")
_TALKS = lazy(
    r"\A(?:ok(?:ay)?[, ]+\w|no[,.!]|(?:yes|yeah|nope|great|nice|cool|perfect|hm+|wait|now|also|and|but|so|actually|why"
    r"|what|how|that|it|same|still|never|always|don't|do not|use|make|add|change|fix|try|explain|show|continue|go)"
    r"(?:[ ,.!]|\Z))"
    r"|\b(?:i|i'm|me|my|we|you|please|thanks|instead)\b(?![-/=_.]\w)|[?？]\Z|[我你您请吗呢吧]|谢谢|不要|不行|好的|改成|继续"
)
_PRINTS = lazy(
    r"\A(?:traceback \(|diff --git|total \d|[{\[/]|\./|\d+[:\t]|[\d.]+\Z|={3}|-{3}|[\w.]*(?:error|warning):|\S+: \S+: )"
)


def words_of(message: Message, previous: Message | None, is_user: IsUser | None = None) -> str:
    """What a person wrote in `message`, or "". `is_user` overrides the guess, unless it returns None."""
    if message.role not in ("user", "tool"):
        return ""
    texts = [part.text for part in message.parts if part.kind == "text"]
    labels = [f"[{media.kind}]" for part in message.only("media") for media in part.media]
    if not texts and not labels:
        return ""
    verdict = is_user(message.raw) if is_user and message.raw is not None else None
    if verdict is not None and not verdict:
        return ""
    if not texts:  # a picture alone is a person's, unless it answers an action
        is_answer = previous and (previous.role == "tool" or previous.only("call") or "```" in previous.text)
        return "" if is_answer and not verdict else " ".join(labels)
    ahead = [previous.text if previous and previous.role == "user" else "", *texts]
    words = "\n".join([text for text in map(_without_notices, texts, ahead) if text and not text.isspace()])
    if verdict:
        return words or "\n".join(texts)
    return "" if not words or _is_output(words, previous) else words


def notice_spans(text: str) -> list[Span]:
    """The stretches of a text in the user's role that the client wrote."""
    if _PROJECT_FILE.match(text) or text.startswith(_SKILL):
        end = text.rfind("</INSTRUCTIONS>")
        return [(0, len(text) if end < 0 else end + len("</INSTRUCTIONS>"))]
    return tagged_spans(text, _NOTICE)


def is_command(text: str) -> bool:
    """Whether this is a slash command that the client goes on to expand into a prompt."""
    return text.startswith("<command-message>") and text.rstrip().endswith(("</command-name>", "</command-args>"))


def is_status(text: str) -> bool:
    """Whether the client tells here of something that the person did, such as an interruption."""
    return bool(_STATUS_LINE.match(text))


def _without_notices(text: str, before: str) -> str:
    if is_command(text) and (typed := _COMMAND.findall(text)):
        return str(typed[-1]).strip()
    if is_command(before) and not text.startswith("<"):
        return ""
    rest = "".join(outside(text, spans)).strip() if (spans := notice_spans(text)) else text
    status = _STATUS_LINE.match(rest)
    return rest[status.end() :] if status else rest


def _is_output(words: str, previous: Message | None) -> bool:
    if previous is None or previous.role == "system":
        return False
    if _ENVELOPE.match(words):
        return True
    if previous.role != "assistant":
        return False
    reply = previous.text
    ending = reply[-_GLANCE:].rstrip()
    if _ACTION.search(ending) or (ending.endswith(("}", "}\n```")) and _JSON_ACTION.search(reply)):
        return True
    return "```" in reply and _answers_fence(words, reply)


def _answers_fence(words: str, reply: str) -> bool:
    """Whether the reply's last fence was a command for a scaffold to run, and not code for a person to read."""
    pieces = f"\n{reply}".rsplit("\n```", 2)
    if len(pieces) < 3:
        return False
    before, code, after = pieces
    language = code[:40].partition("\n")[0].strip().lower()
    if "_" in language:  # a scaffold's own label, such as tool_code
        return True
    if language not in _SHELLS and language not in _SCRIPTS:
        return False
    is_shell = language in _SHELLS and not after.strip()
    prose = f"{before[-_GLANCE:]}\n{after[:_GLANCE]}".lower().replace("’", "'")
    opening = words[:_GLANCE].strip().partition("\n")[0].lower()
    acts = bool((_ACTS.search(prose) if is_shell else None) or _PROBES.search(prose))
    advises = 0 if acts and is_shell else 2 if _ADDRESSES.search(prose) else bool(_SHOWS.search(prose))
    prints = bool(_PRINTS.match(opening))
    talks = not prints and bool(_TALKS.search(opening))
    return is_shell + acts + prints > advises + talks
