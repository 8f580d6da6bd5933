"""The stages of an account that only read. They pause nothing, and lift nothing."""

from functools import partial

from onceway._accounts import allowances, side_calls, stops
from onceway._accounts.side_calls import SideGate
from onceway._app.admin_client import admin_client
from onceway._app.context import Context
from onceway._app.probe.stages import Found, Stage, ending_in, failed, ok, skipped
from onceway._core.errors import Problem, Stop
from onceway._core.events import Refused
from onceway._core.ids import new_id
from onceway._operator.operator import Operator
from onceway._providers.account import Expires, RunsProgram
from onceway._providers.sites.adapter import Adapter
from onceway._providers.sites.codes import IN_BROWSER, SIGN_IN, TAB_HITCHES

_STAGES = ("sign-in", "reach", "models")
# The refusals that say nothing of the sign-in.
_ON_THE_WAY = ("unreachable", "gateway_challenge", "ip_restricted", "upstream_failure")
_ANSWERS = ok("reach", "The site answers.")


async def probe(name: str, context: Context, operator: Operator, *, generates: bool) -> Found:
    adapter = operator.adapter(name)
    offered = [model.id for model in await adapter.models()]
    if isinstance(adapter, Adapter):
        if found := _unsent(name, adapter, offered, generates=generates):
            return found
        return await _site(name, adapter, operator, offered)
    if isinstance(adapter, RunsProgram):
        lack = adapter.lack()
        reach = (
            failed("reach", "program_missing", f"{lack}.") if lack else ok("reach", "Its program is there.")
        )
    else:
        reach = await _tab(name, context)
    models = _configured(offered) if offered else failed("models", "no_model", "Set its `models`.")
    return Found(
        [skipped("sign-in", "The bridge does not hold it, so only --generate tries it."), reach, models],
        offered,
    )


def _unsent(name: str, site: Adapter, offered: list[str], *, generates: bool) -> Found | None:
    """If no token may be sent. A renewal changes the sign-in, so only a generation makes one."""
    login = f"Run `onceway login {name}`"
    if site.owner() is None:
        message = f"None is saved. {login}."
    elif not (isinstance(site, Expires) and site.has_expired()):
        return None
    elif site.needs_login():
        message = f"The saved token has expired, so it was not sent. {login}."
    elif generates:
        return Found(
            [skipped(each, "The token has expired, and is renewed first.") for each in _STAGES], offered
        )
    else:
        message = (
            f"The saved token has expired, so it was not sent. {login}, or add --generate, which renews it."
        )
    return ending_in(failed("sign-in", "login_required", message), _STAGES)


async def _site(name: str, site: Adapter, operator: Operator, offered: list[str]) -> Found:
    label, now = f"probe-{new_id()}", operator.clock.now()
    charge = partial(operator.store.run, side_calls.charge, name, operator.account(name).budget, label, now)
    try:
        listed = await site.probe(SideGate(charge))
    except (Problem, Stop) as obstacle:
        code = obstacle.code if isinstance(obstacle, Stop) else "account_busy"
        return ending_in(failed("reach", code, str(obstacle)), _STAGES)
    if isinstance(listed, Refused):
        if listed.code == "unreachable":
            await operator.store.run(allowances.void, name, label, now)
        return _refused(name, listed, now)
    if listed is None:
        return Found(
            [ok("sign-in", "The site accepts it, and tells of no mute."), _ANSWERS, _configured(offered)],
            offered,
        )
    signed_in = ok("sign-in", "The token has not expired, and was not refused.")
    return Found([signed_in, _ANSWERS, _models(site, listed)], offered, listed)


def _refused(name: str, refusal: Refused, now: float) -> Found:
    words = f"Details: {refusal.words}" if refusal.detail else ""
    advice = (
        f"Run `onceway login {name}`."
        if refusal.code in SIGN_IN
        else refusal.advice or IN_BROWSER.get(refusal.code)
    )
    message = " ".join(filter(None, (stops.told(refusal, now), advice, words)))
    if refusal.code in _ON_THE_WAY:
        return ending_in(failed("reach", refusal.code, message), _STAGES)
    return ending_in(failed("sign-in", refusal.code, message), _STAGES, _ANSWERS)


def _models(site: Adapter, listed: list[str]) -> Stage:
    said = f"The site lists {', '.join(listed) or 'none'}."
    absent = [
        model if model == theirs else f"{model} ({theirs})"
        for model, theirs in site.site_names().items()
        if theirs not in listed
    ]
    if not absent:
        return ok("models", said)
    return failed(
        "models",
        "model_not_listed",
        f"{said} It lacks {', '.join(absent)}: change `models` in the provider's table.",
    )


def _configured(offered: list[str]) -> Stage:
    return skipped("models", f"It gives no list. The config has {', '.join(offered)}.")


async def _tab(name: str, context: Context) -> Stage:
    if not (address := context.home.address()):
        return failed("reach", "tab_missing", "No tab is connected, as no bridge runs. Run `onceway serve`.")
    try:
        async with admin_client(context, address, "probe", name) as routes:
            if await routes.call("GET", "tab", bool):
                return ok("reach", "A tab is connected.")
    except Problem as problem:
        return failed("reach", "bridge_unreachable", str(problem))
    return failed("reach", "tab_missing", f"No tab is connected. {TAB_HITCHES['tab_missing'][1]}.")
