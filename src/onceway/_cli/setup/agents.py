"""The steps that `setup opencode`, `setup codex` and `setup claude-code` share."""

from collections.abc import Callable

from onceway._app.context import Context
from onceway._cli.output import warn
from onceway._cli.setup.shared import Flags, connect, finish, starts_with, warn_of_windows
from onceway._clients.agents import Choices, Plan


async def set_up(
    flags: Flags, context: Context, install: Callable[[Choices], Plan], steps: str, smallest_window: int
) -> None:
    """Below `smallest_window`, the client's own prompt and tools leave a task no room."""
    choices, token = await connect(flags, context)
    plan = install(choices)
    finish([token, *plan.changes], flags, f"{starts_with(plan.default, choices)}\n{steps}")
    warn_of_windows([plan.default] if plan.default else [], smallest_window)
    for warning in plan.warnings:
        warn(f"\n{warning}")
