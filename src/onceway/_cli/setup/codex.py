"""`onceway setup codex`."""

from onceway._cli.parameters import Given
from onceway._cli.setup.agents import set_up
from onceway._cli.setup.shared import NO_FLAGS, Flags, finish
from onceway._clients.codex import Installation

_NEXT = """Start `codex` in your repository, or restart it. /model lists the bridge's models.
Codex now uses only the bridge. To go back, run `onceway setup codex --undo`."""
_SMALLEST_WINDOW = 16_384


async def codex(*, flags: Flags = NO_FLAGS, context: Given) -> None:
    """Connect Codex.

    Example: `onceway setup codex --default-model deepseek-flash`
    """
    target = Installation.locate(context.env, flags.named_home)
    if flags.undo:
        finish(target.undo(), flags)
    else:
        await set_up(flags, context, target.install, _NEXT, _SMALLEST_WINDOW)
