"""`onceway setup claude-code`."""

from functools import partial

from onceway._cli.parameters import Given
from onceway._cli.setup.agents import set_up
from onceway._cli.setup.shared import NO_FLAGS, Flags, finish
from onceway._clients.claude_code import Installation

_NEXT = """Start `claude` in your repository, or restart it. /model lists the bridge's models.
Auto mode cannot work through the bridge, and is off. Approve commands, or allow them in /permissions.
Claude Code now uses only the bridge. To go back, run `onceway setup claude-code --undo`."""
_SMALLEST_WINDOW = 40_000


async def claude_code(*, flags: Flags = NO_FLAGS, context: Given) -> None:
    """Connect Claude Code.

    Example: `onceway setup claude-code --default-model deepseek-flash`
    """
    target = Installation.locate(context.env, flags.named_home)
    if flags.undo:
        finish(target.undo(), flags)
    else:
        await set_up(flags, context, partial(target.install, env=context.env), _NEXT, _SMALLEST_WINDOW)
