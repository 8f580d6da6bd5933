"""Every check, in the order in which it is made."""

from collections.abc import Callable, Iterable, Iterator

from onceway._app.context import Context
from onceway._app.doctor import clients, home_files, models, settings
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
    ("default model", models.default_model),
    ("harness", clients.harness),
    ("clients", clients.others),
)


def examine(context: Context) -> Iterator[Finding]:
    """One fault, such as a broken config, can end several checks. It is named once, and the others go on."""
    named = set()
    for name, check in _CHECKS:
        try:
            yield from check(context)
        except (Problem, OSError) as error:
            if str(error) not in named:
                named.add(str(error))
                yield problem(name, str(error), TRY_AGAIN)
