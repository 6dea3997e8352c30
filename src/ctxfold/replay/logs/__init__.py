"""The logs of particular agents. Each reader gives the runs in one, or nothing for another kind of log."""

from ctxfold.replay.logs import claude_code, codex, gemini_cli, opencode, pi, swe_agent

READERS = (pi.runs_in, gemini_cli.runs_in, opencode.runs_in, claude_code.runs_in, codex.runs_in, swe_agent.runs_in)
