"""`onceway doctor`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated

from cyclopts import Parameter

from onceway._cli import doctor_clients, doctor_config, doctor_home, doctor_models, self_test
from onceway._cli.context import Context, Given
from onceway._cli.doctor_findings import TRY_AGAIN, Finding, problem
from onceway._cli.output import Json, emit, say
from onceway._core.errors import Problem

Check = Callable[[Context], Iterable[Finding]]

# By the name under which an error in it is reported.
_CHECKS: tuple[tuple[str, Check], ...] = (
    ("home", doctor_home.permissions),
    ("config", doctor_config.config),
    ("tokens", doctor_home.tokens),
    ("store", doctor_home.store),
    ("port", doctor_config.port),
    ("providers", doctor_config.providers),
    ("default model", doctor_models.default_model),
    ("harness", doctor_clients.harness),
    ("clients", doctor_clients.others),
)


async def doctor(
    *,
    test: Annotated[bool, Parameter(name="--self-test", negative=())] = False,
    json: Json = False,
    context: Given,
) -> int:
    """Check the config, permissions, store, port, sign-ins and clients, offline, and name each remedy.

    It changes nothing, and exits 1 if it finds a problem.

    Example: `onceway doctor`

    Parameters
    ----------
    test
        Instead, send a bridge in a temporary home through dropped lines, broken calls and a crash,
        and count what reaches a built-in provider.
    """
    if test:
        return await self_test.run(as_json=json)
    findings = list(_examine(context.untouched()))
    problems = sum(finding.status == "problem" for finding in findings)
    if json:
        emit({"healthy": not problems, "findings": findings})
    else:
        _show(findings)
        say(
            "\n"
            + {0: "No problem found.", 1: "One problem found."}.get(problems, f"{problems} problems found.")
        )
    return int(problems > 0)


def _examine(context: Context) -> Iterator[Finding]:
    """One fault, such as a broken config, can end several checks. It is named once, and the others go on."""
    named = set()
    for name, check in _CHECKS:
        try:
            yield from check(context)
        except (Problem, OSError) as error:
            if str(error) not in named:
                named.add(str(error))
                yield problem(name, str(error), TRY_AGAIN)


def _show(findings: list[Finding]) -> None:
    width = max(len(finding.check) for finding in findings)
    for finding in findings:
        status = finding.status.upper() if finding.status == "problem" else finding.status
        say(f"{status:<7}  {finding.check:<{width}}  {finding.message}")
        if finding.remedy:
            say(f"{'':<7}  {'':<{width}}  {finding.remedy}")
