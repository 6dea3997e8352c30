"""A result without its client's wrapping, and how the call turned out."""

from __future__ import annotations

from typing import Any, NamedTuple

from ctxfold import clients
from ctxfold.formats.values import either, parsed, to_json
from ctxfold.shrink.wrappers import unwrapped
from ctxfold.text.patterns import lazy
from ctxfold.text.severity import ERROR, MENTION, severities

LONGEST_READ = 200_000  # characters of a result, half from each end
LINE = 200  # characters
BRIEF = 3  # lines

_STATUS = lazy(
    r"(?im)\A<return_?code>(-?\d+)</return_?code>\n?|^\[exit (-?\d+)\]\s*\Z"
    r"|^(?:exit code:?|(?:process|command) exited with code) (-?\d+)$\n?"
)
# Each opens with a fixed text, which makes it quick to look for.
_WRAPPINGS = (
    lazy(r"<(?:(?s:system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>)|/?tool_use_error>)"),
    lazy(r"\x1b\[[0-9;]{0,20}[A-Za-z]"),
    lazy(r"\n(?:</?output>|Output:|(?:Wall time|Chunk ID|Original token count): .*)(?=\n|\Z)"),
)
_FAILURE = lazy(
    r"(?i)\A\W{0,3}(?:\w{0,30}(?:error|exception)\b|fail|could not|cannot|unable to|no such|invalid|denied|not found"
    r"|(?:tool call |command )?timed out|apply_patch verification failed|no replacement|错误|失败|无法|异常)"
)
_TALLY = r"(?i)\b(?:\d+ (?:passed|failed|passing|failing)|ran \d+ tests?)\b|^[#ℹ] (?:pass|fail) \d"
TALLY = lazy(_TALLY)  # of a test run
VERDICT = lazy(
    _TALLY + r"|\b(?:\d+ (?:issues?|errors?)|successfully|created)\b|^(?:ok|pass|fail(?:ed)?)\b|成功|通过|已创建"
)
_STATE = lazy(r"(?i)\w*(?:status|state|success|result|message|msg|count|total)|ok|id|状态|结果")
_RAISED = lazy(r'(?m)^  File ".*\n(?:   .*\n){0,9}([\w.]+: .*)\s*\Z')
_FINE = (0, 200, 201, 202, 204, "0", "200", "ok", "OK", "success", "SUCCESS", None)


class Result(NamedTuple):
    text: str
    status: int | None = None  # a command's
    has_failed: bool = False


def read_result(raw: str, is_error: bool) -> Result:
    if len(raw) > LONGEST_READ:
        raw = f"{raw[: LONGEST_READ // 2]}\n[… truncated]\n{raw[-LONGEST_READ // 2 :]}"
    value, status = parsed(raw) if raw.startswith(("{", "[")) else None, None
    if shell := _shell_record(value):
        raw, status = shell
    elif found := _STATUS.search(raw[:300]) or _STATUS.search(raw, max(len(raw) - 60, 0)):
        status, raw = int(found[found.lastindex or 1]), raw[: found.start()] + raw[found.end() :]
    text = "\n" + raw.replace("\r\n", "\n")
    for wrapping in _WRAPPINGS:
        text = wrapping.sub("", text)
    text = text.strip("\n")
    is_error = is_error or raw.startswith("<tool_use_error>")
    if status is None and text.startswith("meta="):  # the `repr` of an MCP result
        is_error, text = is_error or text.endswith("isError=True"), unwrapped(unwrapped(text))
    is_refusal = status is None and bool(_FAILURE.match(text) or clients.REFUSAL.match(text) or _is_failure(value))
    return Result(text, status, is_error or bool(status) or is_refusal)


def telling_line(result: Result) -> str:
    """The one line of a result that says most of how it went."""
    value = parsed(result.text) if result.text.startswith("{") else None
    if isinstance(value, dict):
        told = {key: each for key, each in value.items() if result.has_failed or _STATE.fullmatch(key)}
        brief = {key: each for key, each in told.items() if len(to_json(each)) <= LINE // 2 or "err" in key.lower()}
        return clipped(to_json(brief)[:-1] + ", …}") if brief else ""
    lines = [line.strip() for line in result.text.split("\n") if line.strip()]
    if not lines or result.text.startswith(("[{", "[[", "[\n")):
        return ""
    if result.has_failed and result.status is None:
        return clipped(" ".join(lines[:2]))
    tail = lines[-200:]
    if result.has_failed and (raised := _RAISED.findall(result.text[-4_000:])):
        return clipped(raised[-1])
    trouble = severities(tail)
    errors = [tail[number] for number, level in trouble.items() if level >= (MENTION if result.has_failed else ERROR)]
    if result.has_failed and (errors or len(lines) == 1):
        grave = [tail[number] for number, level in trouble.items() if level >= ERROR]
        return clipped((grave or errors or tail)[-1])
    if result.has_failed:
        return ""  # any other line would seem to be the cause
    verdicts = [line for line in tail[-30:] if VERDICT.search(line[:LINE])]
    if errors and (not verdicts or errors[-1] in tail[-8:]):
        return ("exit 0, but printed: " if result.status == 0 else "") + clipped(errors[-1])
    few = [line for line in lines if len(lines) <= BRIEF and not line.lower().startswith("warning")]
    tallies = [line for line in verdicts[-2:] if line.startswith(("# ", "ℹ "))]  # passes and failures on a line each
    return clipped(" ⏎ ".join(tallies or verdicts[-1:] or few))


def clipped(text: str, limit: int = LINE) -> str:
    """On one line."""
    text = " ".join(text[: 4 * limit].split())
    return text if len(text) <= limit else f"{text[:limit].rstrip()}…"


def _shell_record(value: Any) -> tuple[str, int] | None:
    """The output and status of a command, where a client reports them as JSON."""
    record = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not isinstance(record, dict) or not isinstance(output := either(record, "output", "stdout"), str):
        return None
    status = either(either(record, "metadata", "outcome") or record, "exit_code", "returncode")
    return (f"{output}\n{record.get('stderr') or ''}", status) if isinstance(status, int) else None


def _is_failure(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    code = either(value, "code", "errcode", "error_code", "status_code")
    return bool(
        either(value, "error", "errors", "isError")
        or either(value, "success", "ok") is False
        or str(value.get("status")).lower() in ("error", "failed", "failure", "rejected")
        or (isinstance(code, int) and code not in _FINE and either(value, "msg", "message", "errmsg"))
    )
