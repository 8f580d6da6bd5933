"""`onceway setup opencode`."""

from functools import partial

from onceway._cli.output import warn
from onceway._cli.parameters import Given
from onceway._cli.setup.agents import set_up
from onceway._cli.setup.shared import NO_FLAGS, Flags, finish
from onceway._clients.opencode import Installation

_NEXT = """Start `opencode` in your repository, or restart it. /models has ours under "Local account bridge".
If you start to use a proxy, run this again with HTTP_PROXY set, or put 127.0.0.1 into NO_PROXY.
With `opencode --pure`, only NO_PROXY keeps the bridge's requests from the proxy."""
_SMALLEST_WINDOW = 16_384


async def opencode(*, flags: Flags = NO_FLAGS, context: Given) -> None:
    """Connect OpenCode.

    Example: `onceway setup opencode --default-model deepseek-flash`
    """
    target = Installation.locate(context.env, flags.named_home)
    if flags.undo:
        finish(target.undo(), flags)
        return
    await set_up(flags, context, partial(target.install, env=context.env), _NEXT, _SMALLEST_WINDOW)
    if flags.retries is not None:
        warn("\nOpenCode has no setting for its retries, so --retries changed nothing.")
