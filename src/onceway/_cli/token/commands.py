"""`onceway token`: named client tokens, each with its own steps, usage and budget."""

from typing import Annotated

from cyclopts import App, Parameter

from onceway._cli.output import emit, say, warn
from onceway._cli.parameters import Given, Json, Unasked
from onceway._cli.token import limits, tables
from onceway._core import clients
from onceway._core.errors import Problem
from onceway._operator.reports import tokens as token_reports
from onceway._pricing.settings import Currency
from onceway._store import tokens
from onceway._store.database import Tx
from onceway._store.tokens import Token

PerDay = Annotated[str | None, Parameter(help="Money in any 24 hours, over all providers. `none` is no cap.")]
PerMonth = Annotated[str | None, Parameter(help="Money in any 30 days.")]
In = Annotated[
    Currency | None, Parameter(help="By default the token's only currency, or else the providers' only one.")
]

app = App(
    name="token",
    help="Give each person or program a token of its own.\n\nExample: `onceway token add ci`",
)


@app.command
def add(
    name: str,
    /,
    *,
    cost_per_day: PerDay = None,
    cost_per_month: PerMonth = None,
    currency: In = None,
    json: Json = False,
    context: Given,
) -> None:
    """Make a token and print it. It is shown only this once.

    Example: `onceway token add ci --cost-per-day 5`

    Parameters
    ----------
    name
        Up to 64 lower-case letters, digits and `. _ @ -`. A name is never used twice.
    """
    _check(name)
    changes = limits.read(cost_per_day=cost_per_day, cost_per_month=cost_per_month)
    if currency and not changes:
        raise Problem("Nothing was changed. --currency goes with --cost-per-day or --cost-per-month.")
    budget, secret = limits.changed(context, {}, changes, currency), clients.new_secret()
    with context.database() as database, database.transaction() as tx:
        if taken := tokens.find(tx, name):
            raise Problem(
                f"The name {name} stays with the token that was revoked, as its usage does. Choose another."
                if taken.revoked_at is not None
                else f"There is a token named {name} already. Choose another name."
            )
        tokens.add(tx, name, secret, context.clock.now())
        tokens.set_budget(tx, name, budget)
    if json:
        emit({"name": name, "token": secret})
    else:
        say(secret)
        warn(f"That is the token {name}. Copy it now: it cannot be shown again.")
        warn(limits.in_words(name, budget))


@app.command(name="list")
def list_(*, json: Json = False, context: Given) -> None:
    """Show each token, with its budget and its usage of the last 30 days.

    Example: `onceway token list`
    """
    with context.database() as database, database.transaction(write=False) as tx:
        found = token_reports.report(tx, context.clock.now())
    emit(found) if json else tables.show(found)


@app.command
def budget(
    name: str,
    /,
    *,
    cost_per_day: PerDay = None,
    cost_per_month: PerMonth = None,
    currency: In = None,
    yes: Unasked = False,
    context: Given,
) -> None:
    """Change a token's caps. A running bridge uses them at once, and what has been spent still counts.

    Example: `onceway token budget ci --cost-per-month 100`

    Parameters
    ----------
    name
        The token's name, or the id that a stop gives for it.
    """
    changes = limits.read(cost_per_day=cost_per_day, cost_per_month=cost_per_month)
    if not changes:
        raise Problem("Nothing was changed. Give --cost-per-day, --cost-per-month or both.")
    with context.database() as database, database.transaction() as tx:
        token = _named(tx, name)
        if token.revoked_at is not None:
            raise Problem(f"Nothing was changed. The token {token.name} is revoked.")
        changed = limits.changed(context, token.budget, changes, currency)
        tokens.set_budget(tx, token.name, changed)
    say(limits.in_words(token.name, changed))


@app.command
def revoke(name: str, /, *, yes: Unasked = False, context: Given) -> None:
    """Refuse a token from now on, for good. Its usage stays in the ledger.

    Example: `onceway token revoke ci`

    Parameters
    ----------
    name
        The token's name.
    """
    with context.database() as database, database.transaction() as tx:
        token = _named(tx, name)
        if token.revoked_at is None:
            tokens.revoke(tx, token.name, context.clock.now())
    say(f"The token {token.name} {'is now' if token.revoked_at is None else 'was already'} revoked.")


def _check(name: str) -> None:
    if name == clients.OWNER:
        raise Problem(f"The name {name} stands for the home's own API token. Choose another.")
    if not clients.NAME.fullmatch(name):
        raise Problem(
            "A token's name has 1 to 64 lower-case letters, digits and . _ @ -, "
            "and begins with a letter or a digit."
        )


def _named(tx: Tx, name: str) -> Token:
    if name == clients.OWNER:
        raise Problem(
            f"{name} is the home's own API token. To replace it, delete the file `api-token` in the home "
            "and restart the bridge. To limit it, cap the providers with `onceway budget set`."
        )
    return token_reports.named(tx, name)
