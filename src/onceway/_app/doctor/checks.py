"""Every check, in the order in which it is made."""

import asyncio
from collections.abc import Callable, Iterable, Iterator

from onceway._app.context import Context
from onceway._app.doctor import bridge, clients, home_files, models, online, plugins, settings, tracing
from onceway._app.doctor.findings import TRY_AGAIN, Finding, problem
from onceway._core.errors import Problem

Check = Callable[[Context], Iterable[Finding]]

# By the name under which an error in it is reported.
_CHECKS: tuple[tuple[str, Check], ...] = (
    ("home", home_files.permissions),
    ("config", settings.config),
    ("tokens", home_files.tokens),
    ("store", home_files.store),
    ("port", settings.port),
    ("providers", settings.providers),
    ("plug-ins", plugins.broken),
    ("providers", bridge.hidden_keys),
    ("bridge", bridge.in_force),
    ("tracing", tracing.exporters),
    ("default model", models.default_model),
    ("model names", models.own_names),
    ("harness", clients.harness),
    ("clients", clients.others),
)


async def examine(context: Context, *, ask_providers: bool) -> list[Finding]:
    """In a thread, since the checks wait for files, a database and servers."""
    checks = [*_CHECKS, *([("providers", online.providers)] if ask_providers else [])]
    return await asyncio.to_thread(list, _findings(context, checks))


def _findings(context: Context, checks: Iterable[tuple[str, Check]]) -> Iterator[Finding]:
    """One fault, such as a broken config, can end several checks. It is named once, and the others go on."""
    named = set()
    for name, check in checks:
        try:
            yield from check(context)
        except (Problem, OSError) as error:
            if str(error) not in named:
                named.add(str(error))
                yield problem(name, str(error), TRY_AGAIN)
