"""`onceway doctor`."""

from typing import Annotated

from cyclopts import Parameter

from onceway._app import self_test
from onceway._app.doctor import checks
from onceway._app.doctor.findings import Finding
from onceway._app.self_test import Result, Trial
from onceway._cli.output import emit, say, table
from onceway._cli.parameters import Flag, Given, Json


async def doctor(
    *,
    test: Annotated[bool, Parameter(name="--self-test", negative=())] = False,
    online: Flag = False,
    json: Json = False,
    context: Given,
) -> int:
    """Check the config, permissions, store, sign-ins, clients and running bridge, and name each remedy.

    It changes nothing, and exits 1 if it finds a problem.

    Example: `onceway doctor`

    Parameters
    ----------
    test
        Instead, send a bridge in a temporary home through dropped lines, broken calls and a crash,
        and count what reaches a built-in provider.
    online
        Also ask each API for its models, which tries its address and its key. Nothing is generated.
    """
    if test:
        return await _self_test(json)
    findings = await checks.examine(context.untouched(), ask_providers=online)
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


def _show(findings: list[Finding]) -> None:
    width = max(len(finding.check) for finding in findings)
    for finding in findings:
        status = finding.status.upper() if finding.status == "problem" else finding.status
        say(f"{status:<7}  {finding.check:<{width}}  {finding.message}")
        if finding.remedy:
            say(f"{'':<7}  {'':<{width}}  {finding.remedy}")


async def _self_test(as_json: bool) -> int:
    results = await self_test.run()
    passed = all(result.passed for result in results)
    if as_json:
        emit({"passed": passed, "faults": results})
    else:
        _show_trials(results, passed)
    return int(not passed)


def _show_trials(results: list[Result], passed: bool) -> None:
    say("Sends, as counted by a built-in provider. The client tries up to six times, as agents do.\n")
    rows = [
        (each.fault, _cell(each.direct), _cell(each.bridged), "ok" if each.passed else _failure(each))
        for each in results
    ]
    table(("Fault", "Without onceway", "Through onceway", ""), rows)
    say("\nEvery promise held." if passed else "\nA promise was broken. Please report this, with the table.")


def _cell(trial: Trial | None) -> str | None:
    return f"{trial.sends}, {trial.outcome}" if trial else None


def _failure(result: Result) -> str:
    return f"FAILED: expected {_cell(result.promised)}"
