"""`onceway status`."""

from onceway._cli.context import Given
from onceway._cli.operating import reading
from onceway._cli.output import Json, emit, say
from onceway._core import limits
from onceway._engine import reports


def status(*, json: Json = False, context: Given) -> None:
    """Show whether the bridge is running, and each pause and held step with its way on.

    Example: `onceway status`
    """
    with reading(context) as tx:
        found = reports.status(tx, context.config.providers, context.clock.now())
    address = context.home.address()
    if json:
        emit({"home": str(context.home.path), "address": address, **found})
        return
    say(f"Bridge: {address}/v1" if address else "Bridge: not running. Start it with `onceway serve`.")
    say(f"Home: {context.home.path}")
    providers = ", ".join(f"{each['name']} ({each['kind']})" for each in found["providers"])
    say(f"Providers: {providers or f'none. Name one in {context.home.config}.'}")
    if found["open"]:
        say(f"Open attempts: {len(found['open'])}")
    for pause in found["pauses"]:
        say(f"\nPaused: {pause['provider']}, {pause['code']}\n{pause['message']}")
    for held in found["held"]:
        say(f"\nHeld: {held['attempt']}, {held['code']}\n{held['message']}")
    if not found["pauses"] and not found["held"]:
        say("Nothing is paused or held.")
    if found["evidence"]["full"]:
        cap = limits.EVIDENCE_TOTAL_BYTES // limits.MIB
        say(f"\nEvidence of failures has reached {cap} MiB, so capture has stopped. Run `onceway prune`.")
