"""The checks of a running bridge: whether it has in force what the files and this shell's variables say."""

from collections.abc import Iterator

from onceway._app import bridge_state
from onceway._app.bridge_state import ProviderState
from onceway._app.context import Context
from onceway._app.doctor.findings import Finding, fine, problem, warning
from onceway._app.variables import key_variable
from onceway._providers.api.settings import shown_key_env

_RESTART = "Restart the bridge."


def in_force(context: Context) -> Iterator[Finding]:
    if not context.home.address():
        return
    if not (state := bridge_state.latest(context.home)):
        yield warning("bridge", "It does not say what it has in force, as before an upgrade.", _RESTART)
        return
    if state.fault:
        yield problem("bridge", bridge_state.not_taken_up(state.fault), "Put that right, and save the file.")
        return
    findings = [
        warning("bridge", f"A change of {name} needs a restart.", _RESTART) for name in state.needs_restart
    ]
    for name in context.config.providers:
        findings += _differences(name, state.providers.get(name), context)
    yield from findings or [fine("bridge", "It has the present settings in force.")]


def hidden_keys(context: Context) -> Iterator[Finding]:
    for name, settings in context.config.providers.items():
        variable = key_variable(settings) or ""
        if (saved := context.saved_env.get(variable, "").strip()) and saved != context.env[variable].strip():
            message = f"The environment sets {shown_key_env(variable)}, so the other key in .env is not used."
            yield warning(f"provider {name}", message, "Remove the one that is out of date.")


def _differences(name: str, running: ProviderState | None, context: Context) -> Iterator[Finding]:
    check, file = f"provider {name}", context.home.env
    if running is None:
        remedy = f"Put the variable that turns it on in {file}, or restart the bridge from this shell."
        yield problem(check, f"The running bridge lacks the provider {name}.", remedy)
        return
    variable = key_variable(context.provider(name))
    if (
        variable
        and context.env.get(variable, "").strip()
        and not running.holds(context.build(name).secrets())
    ):
        yield problem(
            check,
            f"The running bridge holds another key than {shown_key_env(variable)} here, so one is stale.",
            f"Put the right key in {file}, unset the variable, and restart the bridge.",
        )
