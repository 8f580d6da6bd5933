"""`doctor --online`: ask each API for its models, with the key that this shell has. Nothing is generated."""

import asyncio
from collections.abc import Sequence

from onceway._app import absences, model_lists
from onceway._app.context import Context
from onceway._app.doctor.findings import Finding, fine, problem, warning
from onceway._app.variables import key_variable
from onceway._core.errors import Problem, Stop
from onceway._pricing.settings import ApiSettings


def providers(context: Context) -> list[Finding]:
    async def all_at_once() -> list[Finding | None]:
        return await asyncio.gather(*(_ask(name, context) for name in context.config.providers))

    return [finding for finding in asyncio.run(all_at_once()) if finding]


async def _ask(name: str, context: Context) -> Finding | None:
    """None for what is no server's API, and for a provider whose lack an offline check has named."""
    check, settings = f"provider {name}", context.provider(name)
    if not isinstance(settings, ApiSettings) or settings.kind == "local":
        return None
    configured: Sequence[str] = getattr(settings, "models", None) or ()
    try:
        listed = await model_lists.listed(name, context)
    except Stop as stop:
        status = model_lists.status_of(stop)
        if configured and status in model_lists.NO_LIST:
            return warning(
                check, "It answers, but lists no models, so its key was not tried.", _try(name, configured)
            )
        if status in model_lists.KEY_REFUSED:
            remedy = _new_key(key_variable(settings), context)
            return problem(check, f"Its key was refused, with HTTP {status}.", remedy)
        return problem(check, str(stop), "Then run `onceway doctor --online` again.")
    except Problem:
        return None
    if not listed:
        return warning(check, "It answers, but has no model.", "Load or pull one on that server.")
    if absent := [model for model in configured if model not in listed]:
        return warning(check, f"It answers, but does not list {', '.join(absent)}.", _try(name, absent))
    if not configured and settings.kind != "deepseek-api":  # else an offline check knows its models
        offered = [f"{name}/{model}" for model in listed]
        if skipped := " ".join(absences.of_targets(context.config, name, offered)):
            return problem(check, skipped, f"In {context.home.config}, name one that `onceway models` lists.")
    return fine(check, f"It answers, and lists {len(listed)} model{'s' * (len(listed) != 1)}.")


def _new_key(variable: str | None, context: Context) -> str:
    if variable in context.exported:
        return f"Set {variable} to a valid key in your shell, which wins over {context.home.env}"
    return f"Put a valid key in {context.home.env}"


def _try(name: str, models: Sequence[str]) -> str:
    return f'`onceway ask "Say hello." --model {name}/{models[0]}` tries it, for one generation.'
