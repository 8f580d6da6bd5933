"""Run a program in this one's place: with its terminal, its signals and its exit status."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_TYPED = ("SIGINT", "SIGQUIT")  # a terminal sends these to both programs
_LOOK_SECONDS = 0.5


def run(command: Sequence[str], env: Mapping[str, str], meanwhile: Callable[[], object]) -> int:
    """Returns the status, negative for a signal. `meanwhile` is called about twice a second."""
    child = subprocess.Popen(command, env=env, close_fds=False)
    passed_on, typed = _signals(_PASSED_ON), _signals(_TYPED)
    before = {each: signal.signal(each, lambda number, _: child.send_signal(number)) for each in passed_on}
    for each in typed:
        signal.signal(each, lambda *_: None)
    try:
        while child.poll() is None:
            _wait_a_moment(child, typed)
            if child.poll() is None:
                meanwhile()
        return child.returncode
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        for each in typed:  # one Ctrl-C too many must not cut short what is put back after the program
            signal.signal(each, signal.SIG_IGN)


def end_like(status: int) -> int:
    """A shell tells a death by a signal from an exit, and stops a script after Ctrl-C only on the first."""
    if status >= 0:
        return status
    with suppress(OSError, ValueError):  # SIGKILL has no handler to reset
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
    return 128 - status


def _signals(names: Sequence[str]) -> list[signal.Signals]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


def _wait_a_moment(child: subprocess.Popen[bytes], typed: Sequence[signal.Signals]) -> None:
    """Only Linux says who sent a signal, so only there is one from `kill` told from a typed one."""
    if sys.platform == "linux":
        awaited = {*typed, signal.SIGCHLD}
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        try:
            got = signal.sigtimedwait(awaited, _LOOK_SECONDS) if child.poll() is None else None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        if got and got.si_signo in typed and got.si_pid:
            child.send_signal(got.si_signo)
    else:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_LOOK_SECONDS)
