"""Run a module's `main` in a process apart from the terminal, out of reach of Ctrl-C."""

import importlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, NamedTuple


class Process(NamedTuple):
    stdin: IO[bytes]
    stdout: IO[bytes]
    poll: Callable[[], int | None]  # its exit status, once it has ended


def start(module: str) -> Process:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    assert process.stdin
    assert process.stdout
    return Process(process.stdin, process.stdout, process.poll)


def fork_or_start(module: str) -> Process:
    """A fork keeps what is imported already, which is half of a start. The caller holds no lock or loop."""
    if sys.platform != "linux":
        return start(module)
    if threading.active_count() > 1:
        return start(module)
    (its_input, stdin), (stdout, its_output) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        status = 1
        try:
            os.setsid()
            for number, source in enumerate((its_input, its_output, os.open(os.devnull, os.O_WRONLY))):
                os.dup2(source, number)
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))
            status = importlib.import_module(module).main()
        finally:
            os._exit(status)
    os.close(its_input)
    os.close(its_output)

    def poll() -> int | None:
        ended, status = os.waitpid(pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if ended else None

    return Process(os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb"), poll)
