"""`usage`: tokens and cost, from the ledger."""

import sys
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path

from msgspec import structs

from onceway._app.context import Context
from onceway._app.operating import heed_titles
from onceway._cli.output import emit, say, warn
from onceway._cli.parameters import Flag, Given, Json
from onceway._cli.usage import tables
from onceway._core.clients import OWNER
from onceway._core.errors import Problem
from onceway._core.wording import printable
from onceway._ledger.usage import DAYS, EARLIEST, NAMES, Group, Grouping, Report, bounded, day_of, report
from onceway._operator.reports import tokens as token_reports
from onceway._operator.reports import usage_csv
from onceway._pricing.prices import BASELINE_DATE
from onceway._pricing.settings import ApiSettings
from onceway._providers.balance import HasBalance

_BALANCE = "Balance of {provider}: {currency} {total} ({granted} granted, {topped_up} topped up)."


async def usage(
    *,
    by: Grouping = "day",
    days: int | None = None,
    since: date | None = None,
    until: date | None = None,
    provider: str | None = None,
    token: str | None = None,
    balance: Flag = False,
    json: Json = False,
    csv: Flag = False,
    output: Path | None = None,
    context: Given,
) -> int:
    """Show tokens and cost. The cost is an estimate of the bill, at each attempt's own price.

    Example: `onceway usage --by turn --days 1`

    Parameters
    ----------
    by
        Group by day, model, provider, client token, task, client session or user turn.
    days
        This many days, the last one included. Without it, 30.
    since
        The first day, such as 2026-11-01, in your own time zone.
    until
        The last day. Without it, today.
    provider
        Only this provider's attempts.
    token
        Only this client token's attempts. The home's own is `owner`.
    balance
        Also ask the provider how much money is left in the account.
    csv
        Print CSV.
    output
        Write the CSV to this file, marked as UTF-8 for spreadsheets.
    """
    csv = csv or output is not None
    if csv and (json or balance):
        raise Problem("CSV holds the groups alone. Leave out --json and --balance, or --csv and --output.")
    since, until = _period(days, since, until or day_of(context.clock.now()))
    if "title" in NAMES[by]:
        heed_titles(context)
    with context.database() as database, database.transaction(write=False) as tx:
        if token is not None and token != OWNER:
            token = token_reports.named(tx, token).name
        found = report(tx, by, since, until, provider=provider and printable(provider), token=token)
    if csv:
        _export(by, found, output)
        return 0
    balances, problems = await _balances(context, provider) if balance else ([], [])
    if json:
        period = {"by": by, "since": since, "until": until, "baseline_date": BASELINE_DATE}
        extra = {"balances": balances} if balance else {}
        emit({**period, "groups": list(_records(by, found.groups)), "totals": found.totals, **extra})
    else:
        tables.show(by, since, until, found)
        for funds in balances:
            say(_BALANCE.format_map(funds))
    for problem in problems:
        warn(f"onceway: {problem}")
    return 1 if problems else 0


def _period(days: int | None, since: date | None, until: date) -> tuple[date, date]:
    if days is not None and since:
        raise Problem("Give --days or --since, not both.")
    if days is not None and days < 1:
        raise Problem("--days must be at least 1.")
    if since and since > until:
        raise Problem(f"--since ({since}) must not be after the last day ({until}).")
    until = bounded(until)
    since = since or until - timedelta(days=min((days or DAYS) - 1, (until - EARLIEST).days))
    return min(max(since, EARLIEST), until), until


def _records(by: Grouping, groups: Sequence[Group]) -> Iterator[dict[str, object]]:
    for group in groups:
        names = dict(zip(NAMES[by], group.names, strict=True))
        yield {**names, "began": usage_csv.instant(group.began), **structs.asdict(group.figures)}


def _export(by: Grouping, found: Report, output: Path | None) -> None:
    if output:
        with output.open("w", encoding="utf-8-sig") as file:
            usage_csv.write(file, by, found)
    else:
        usage_csv.write(sys.stdout, by, found)


async def _balances(context: Context, only: str | None) -> tuple[list[dict[str, str]], list[Problem]]:
    """One provider that cannot be asked hides neither the others nor the ledger."""
    found: list[dict[str, str]] = []
    problems, asked = [], False
    for name in [only] if only else context.config.providers:
        if not isinstance(context.provider(name), ApiSettings):
            continue
        adapter = context.build(name)
        try:
            if isinstance(adapter, HasBalance):
                asked = True
                for funds in await adapter.balance():
                    amounts = {key: f"{getattr(funds, key):f}" for key in ("total", "granted", "topped_up")}
                    found.append({"provider": name, "currency": funds.currency, **amounts})
        except Problem as problem:
            problems.append(problem)
        finally:
            await adapter.close()
    if not asked:
        problems.append(Problem('No provider here can tell its balance. One of kind "deepseek-api" can.'))
    return found, problems
