"""Run a probe's stages in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from onceway._app import on_demand, plugins
from onceway._app.admin_client import admin_client
from onceway._app.context import Context
from onceway._app.operating import operating
from onceway._app.probe import accounts, apis
from onceway._app.probe.stages import Found, Stage, failed, ok, skipped
from onceway._core.errors import Problem, Stop
from onceway._core.settings import ProviderSettings
from onceway._operator import remedies
from onceway._operator.captures import document
from onceway._operator.captures.shapes import Shaper
from onceway._operator.operator import Operator
from onceway._operator.trials import Trial
from onceway._providers import recording
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts as stored


@dataclass
class Probe:
    provider: str
    settings: ProviderSettings | None = None
    stages: list[Stage] = field(default_factory=list)
    listed: Sequence[str] | None = None
    pause: Stop | None = None
    attempt: str | None = None
    calls: list[document.Call] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(stage.status != "failed" for stage in self.stages)


async def run(name: str, context: Context, *, generate: bool, model: str | None) -> Probe:
    probe = Probe(name)
    try:
        probe.settings = settings = context.provider(name)
        if fault := await plugins.tried(name, context):  # which builds any kind
            raise Problem(str(plugins.of_provider(name, settings.kind, fault)))
    except Problem as problem:
        probe.stages.append(failed("settings", "bad_settings", str(problem)))
        return probe
    probe.stages.append(ok("settings", f"It is on, as the kind {settings.kind}."))
    async with operating(context) as operator:
        found = await _read(probe, context, operator, generates=generate)
        probe.pause = await _pause(name, operator)
    if generate:
        probe.stages.append(await _generate(probe, context, _model(name, found, context, model)))
    return probe


async def _read(probe: Probe, context: Context, operator: Operator, *, generates: bool) -> Found:
    name, adapter = probe.provider, operator.adapter(probe.provider)
    with recording.calls() as made:
        if on_account := isinstance(probe.settings, AccountSettings):
            found = await accounts.probe(name, context, operator, generates=generates)
        else:
            found = await apis.probe(name, context)
    probe.stages += found.stages
    probe.listed = found.listed
    if not adapter.profile.in_browser:  # its one call went to the bridge
        # An API's list may name models that are the user's own.
        private = document.private_to(adapter)
        names = filter(Shaper(private).is_harmless, found.listed or ()) if on_account else ()
        probe.calls += document.shaped(made, Shaper(private, [*names]))
    return found


async def _pause(name: str, operator: Operator) -> Stop | None:
    account = await operator.store.run(stored.get, name)
    if not account.pause_code:
        return None
    return await operator.store.run(
        remedies.stop_of_pause, account, operator.providers(), operator.clock.now()
    )


def _model(name: str, found: Found, context: Context, asked: str | None) -> str:
    default = (context.config.default_model or "").removeprefix(f"{name}/")
    usual = default if default in found.offered else next(iter(found.offered), "")
    return asked.removeprefix(f"{name}/") if asked else usual


async def _generate(probe: Probe, context: Context, model: str) -> Stage:
    """A model that is not listed keeps no other from being tried."""
    if probe.pause:
        return failed("generate", probe.pause.code, str(probe.pause))
    if any(stage.status == "failed" and stage.code != "model_not_listed" for stage in probe.stages):
        return skipped("generate")
    try:
        async with (
            on_demand.reach(context, f"{probe.provider}/{model}") as bridge,
            admin_client(
                context, bridge.base_url.removesuffix("/v1"), "probe", probe.provider, patient=True
            ) as routes,
        ):
            trial = await routes.call("POST", "generate", Trial, {"model": model})
    except (Problem, Stop) as obstacle:
        return failed("generate", "not_started", str(obstacle))
    probe.attempt = trial.attempt
    probe.calls += trial.calls
    return failed("generate", trial.code, trial.message) if trial.code else ok("generate", trial.message)
