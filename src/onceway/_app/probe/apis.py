"""The stages of an API that only read."""

from onceway._app import model_lists
from onceway._app.context import Context
from onceway._app.probe.stages import Found, ending_in, failed, ok, skipped
from onceway._core.errors import Problem, Stop

_STAGES = ("key", "reach", "models")
_ANSWERS = ok("reach", "It answers.")


async def probe(name: str, context: Context) -> Found:
    settings = context.provider(name)
    if settings.kind == "local":
        return await _embedded(name, context)
    configured: list[str] = [*(getattr(settings, "models", None) or ())]
    try:
        listed = await model_lists.listed(name, context)
    except Problem as problem:
        return ending_in(failed("key", "key_missing", str(problem)), _STAGES)
    except Stop as stop:
        return _without_a_list(stop, configured, context)
    has_key = bool(context.build(name).secrets())
    key = ok("key", "It was not refused." if has_key else "None is set, and none was asked for.")
    if not (listed or configured):
        return Found(
            [key, _ANSWERS, failed("models", "no_model", "It has no model. Load or pull one there.")]
        )
    absent = [model for model in configured if model not in listed]
    note = f", but not {', '.join(absent)}" if absent else ""
    models = ok("models", f"It lists {len(listed)} model{'s' * (len(listed) != 1)}{note}.")
    return Found([key, _ANSWERS, models], configured or listed, listed)


def _without_a_list(stop: Stop, configured: list[str], context: Context) -> Found:
    status = model_lists.status_of(stop)
    if status is None:
        return ending_in(failed("reach", stop.code, str(stop)), _STAGES)
    if status in model_lists.KEY_REFUSED:
        message = f"It was refused, with HTTP {status}. Put a valid key in {context.home.env}"
        return ending_in(failed("key", "key_refused", message), _STAGES, _ANSWERS)
    if configured and status in model_lists.NO_LIST:
        key = skipped("key", "Without a list of models, only --generate tries it.")
        return Found([key, _ANSWERS, skipped("models", "It has no list of models.")], configured)
    return ending_in(failed("models", stop.code, f"HTTP {status}. {stop}"), _STAGES, _ANSWERS)


async def _embedded(name: str, context: Context) -> Found:
    adapter = context.build(name)
    ids = [model.id for model in await adapter.models()]
    reach = skipped("reach", "It runs on this machine, and only --generate loads it.")
    return Found([skipped("key", "It takes none."), reach, ok("models", f"It offers {ids[0]}.")], ids)
