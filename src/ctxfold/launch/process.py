"""The command's process. It shares our terminal, gets our signals, and its end is ours."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

_FROM_KEYS = ("SIGINT", "SIGQUIT")  # the terminal sends these to the command too
_PASSED_ON = (*_FROM_KEYS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def start(path: str, arguments: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(arguments, executable=path, env=environment, close_fds=False)

    def pass_on(number: int, _: object) -> None:
        if signal.Signals(number).name not in _FROM_KEYS or not _has_terminal():
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)

    for name in _PASSED_ON:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), pass_on)
    return process


def wait(process: subprocess.Popen[bytes]) -> int:
    """Its exit status, or minus the signal that ended it."""
    if sys.platform == "win32":
        return process.wait()
    while os.WIFSTOPPED(status := os.waitpid(process.pid, os.WUNTRACED)[1]):
        if _has_terminal():  # a full-screen program suspends itself on Ctrl-Z, and the shell is waiting for us
            os.kill(os.getpid(), signal.SIGSTOP)
            os.kill(process.pid, signal.SIGCONT)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode


def end_as(status: int) -> NoReturn:
    """Without waiting for the proxy's threads. A shell ends a loop only if its command died of the interrupt."""
    if -status in (signal.SIGINT, signal.SIGTERM):
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if status >= 0 else 128 - status)


def _has_terminal() -> bool:
    if sys.platform == "win32":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
