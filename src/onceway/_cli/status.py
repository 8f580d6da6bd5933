"""`onceway status`."""

from collections.abc import Mapping

from onceway._app import bridge_state, plugins
from onceway._app.bridge_state import BridgeState
from onceway._app.context import Context
from onceway._app.operating import reading
from onceway._cli.output import emit, moment, say
from onceway._cli.parameters import Given, Json
from onceway._core import limits
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._operator.reports import journal
from onceway._system import plugin_reports, release


def status(*, json: Json = False, context: Given) -> None:
    """Show whether the bridge is running, and each pause and held step with its way on.

    Example: `onceway status`
    """
    running = bridge_state.read(context.home)
    settings, fault = _settings(context, running)
    with reading(context) as tx:
        found = journal.status(tx, settings, context.clock.now())
    if running:
        found["providers"] = [{"name": name, "kind": each.kind} for name, each in running.providers.items()]
    restart = running.needs_restart if running else []
    address, reports = context.home.address(), plugin_reports.read(context.home)
    broken = plugins.faults(context)
    if json:
        config = {"config_fault": fault, "needs_restart": restart, "broken_plugins": broken}
        emit({"home": str(context.home.path), "address": address, **found, **config, "plugins": reports})
        return
    say(f"Bridge: {address}/v1" if address else "Bridge: not running. Start it with `onceway serve`.")
    say(f"Home: {context.home.path}")
    providers = ", ".join(f"{each['name']} ({each['kind']})" for each in found["providers"])
    say(f"Providers: {providers or f'none. Name one in {context.home.config}.'}")
    if fault:
        say(bridge_state.not_taken_up(fault))
    if restart:
        say(f"A change of {' and '.join(restart)} needs a restart of the bridge.")
    for each in broken:
        say(str(each))
    _show_harness(reports)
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


def _settings(
    context: Context, running: BridgeState | None
) -> tuple[Mapping[str, ProviderSettings], str | None]:
    """The providers, and any fault in the files. A bridge that runs has a status in spite of one."""
    try:
        return context.config.providers, running.fault if running else None
    except Problem as problem:
        if not running:
            raise
        return {}, str(problem)


def _show_harness(reports: list[plugin_reports.Report]) -> None:
    if not reports:
        say("Harness plugin: has not reported in. `onceway setup harness` installs it; then start Harness.")
    for each in reports:
        when = moment(each.at.timestamp())
        say(f"Harness plugin: version {each.version}, {each.profile} profile, last reported in at {when}")
        if each.version != release.version():
            say(f"  To update it, run `onceway setup harness --profile {each.profile}` and restart Harness.")
