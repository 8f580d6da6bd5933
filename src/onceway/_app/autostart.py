"""Start and stop the bridge through the platform's service manager."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from onceway._app.context import Context
from onceway._clients import changes
from onceway._core.errors import Problem
from onceway._system import services
from onceway._system.services import Command, Manager, Service

SPARE_SECONDS = 15  # for a bridge to exit, beyond its `shutdown_timeout`
_POLL_SECONDS = 0.1


def describe(manager: Manager | None, context: Context, stop_seconds: int = SPARE_SECONDS) -> Service:
    wanted = services.Wanted(
        home=context.home.path, python=Path(sys.executable), env=context.env, stop_seconds=stop_seconds
    )
    return services.describe(manager or services.native(), wanted)


def is_ours(service: Service) -> bool:
    return service.mark in service.file.read_text(service.encoding, errors="replace")


def start(service: Service, context: Context) -> None:
    """If the manager refuses, the file is put back as it was."""
    before, after = changes.read(service.file), service.text.encode(service.encoding)
    if isinstance(service.log, Path):
        service.log.touch(mode=0o600)
    changes.write([changes.Change(service.file, before, after)])
    for command in service.start:
        if (done := run(command, context)).returncode:
            changes.write([changes.Change(service.file, after, before)])
            raise Problem(
                f"`{shlex.join(command)}` failed, so the service was not started: {done.stdout.strip()}\n"
                "`onceway serve` runs the bridge without a service."
            )


async def stop(service: Service, context: Context, seconds: float) -> None:
    for command in service.stop:
        run(command, context)
    if seconds and not await until(context, running=False, seconds=seconds):
        raise Problem(
            "The service is switched off, but a bridge still runs on this home. Stop it, and run this again."
        )


async def until(context: Context, *, running: bool, seconds: float) -> bool:
    deadline = context.clock.now() + seconds
    while bool(context.home.address()) != running:
        if context.clock.now() >= deadline:
            return False
        await context.clock.sleep(_POLL_SECONDS)
    return True


def program(command: Command, context: Context) -> str:
    if found := shutil.which(command[0], path=context.env.get("PATH", "")):
        return found
    raise Problem(f"{command[0]} is not on PATH, so nothing was changed. `onceway serve` needs no service.")


def run(command: Command, context: Context) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [program(command, context), *command[1:]],
        env=context.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
