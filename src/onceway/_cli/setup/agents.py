"""The steps that `setup opencode`, `setup codex` and `setup claude-code` share."""

from collections.abc import Callable

from onceway._app.context import Context
from onceway._cli.output import warn
from onceway._cli.setup.shared import Flags, connect, finish, token_file, warn_of_windows
from onceway._clients.agents import Choices, Plan


async def set_up(
    flags: Flags, context: Context, install: Callable[[Choices], Plan], steps: str, smallest_window: int
) -> None:
    """Below `smallest_window`, the client's own prompt and tools leave a task no room."""
    bridge, token = await connect(flags, context), token_file(context, "api")
    choices = Choices(
        base_url=bridge.base_url,
        token_file=token.path,
        models=bridge.models,
        chosen=bridge.chosen,
        retries=flags.retries,
    )
    plan = install(choices)
    default = (
        f"New sessions start with {plan.default.name}."
        if plan.default
        else f"Your default model stays. To change that, add --default-model {bridge.models[0].name}."
    )
    finish([token, *plan.changes], flags, f"{default}\n{steps}")
    warn_of_windows([plan.default] if plan.default else [], smallest_window)
    for warning in plan.warnings:
        warn(f"\n{warning}")
