"""The process that runs the model, so that a fault in native code cannot take the bridge down.

It reads a Job from stdin, answers on stdout, and then serves until stdin closes, which it does however
the bridge ends.
"""

import os
import sys
import threading
from pathlib import Path

from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._providers.local import header
from onceway._providers.local.runtime import Failed, Job, Ready

# The runtime sets aside memory for the whole window, and many models are trained for far more than this.
_DEFAULT_WINDOW = 16_384
_MOST_THREADS = 4  # a small model waits for memory, and gains little from more
_STDOUT, _STDERR = 1, 2


def main() -> None:
    job = jsonio.load(sys.stdin.buffer.readline(), Job)
    watcher = threading.Thread(target=_exit_with_the_bridge)
    watcher.start()
    with os.fdopen(os.dup(_STDOUT), "wb") as answers:
        _silence(_STDOUT)
        answer: Ready | Failed
        try:
            _server, answer = _load(job)  # it serves for as long as this name holds it
        except Problem as problem:
            answer = Failed(str(problem))
        except Exception as error:
            answer = Failed(f"The local model could not be set up: {type(error).__name__}: {error}")
        answers.write(jsonio.dumps(answer) + b"\n")
    watcher.join()


def _load(job: Job) -> tuple[object, Ready]:
    path = Path(job.path)
    if job.repository and not path.exists():
        from onceway._providers.local import download  # slow to import, and needed once

        download.ensure(job.repository, path)
    _silence(_STDERR)  # the runtime's log is long, and can quote prompts
    try:
        return _serve(job, header.read(path))
    except Problem as problem:
        way_on = " Delete that file to have it downloaded anew." if job.repository else ""
        raise Problem(f"{problem}{way_on}") from None


def _serve(job: Job, model: header.Header) -> tuple[object, Ready]:
    try:
        import xllamacpp  # type: ignore[import-untyped]
    except ImportError as error:
        way_on = " Install the system package libgomp1, or libgomp." if "libgomp" in str(error) else ""
        raise RuntimeError(f"{error}.{way_on}") from None

    window = job.window or min(model.trained_window or _DEFAULT_WINDOW, _DEFAULT_WINDOW)
    if model.trained_window and window > model.trained_window:
        raise Problem(f"Set `context_window` to at most {model.trained_window}, which {job.path} allows.")
    params = xllamacpp.CommonParams()
    params.model.path = job.path
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [job.key]
    params.ui = params.endpoint_slots = False
    params.n_ctx, params.n_parallel, params.ctx_shift = window, 1, False
    params.cache_ram_mib = 512  # for prompts other than the latest; the default is 8 GiB
    params.verbosity = 0
    # The bridge renders the template, so one that the runtime cannot parse must not stop it loading.
    params.chat_template, params.use_jinja = "chatml", False
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = job.threads or _threads()
    try:
        server = xllamacpp.Server(params)
    except RuntimeError:
        raise Problem(
            f"The runtime could not load {job.path}: it is damaged, of an unknown kind or too big for memory."
        ) from None
    return server, Ready(server.listening_address, window, model)


def _threads() -> int:
    """The runtime's own choice counts the cores of the whole machine, also those that we may not use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, _MOST_THREADS)


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _exit_with_the_bridge() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


if __name__ == "__main__":
    main()
