"""`budget`, and its subcommands."""

from cyclopts import App

from onceway._cli.budget.limits import set_limits
from onceway._cli.output import emit, moment, say, table
from onceway._cli.parameters import Given, Json
from onceway._operator.reports import budgets

app = App(name="budget")
app.command(set_limits, name="set")
app.command(
    "onceway._cli.budget.reset:reset",
    name="reset",
    help="Set an account's six counters to zero, after showing them.\n\n"
    "Example: `onceway budget reset deepseek`",
)


@app.default
def budget(provider: str | None = None, /, *, json: Json = False, context: Given) -> None:
    """Show each provider's limits, and how much of them is used.

    Example: `onceway budget`

    Parameters
    ----------
    provider
        Only this one.
    """
    providers = {provider: context.provider(provider)} if provider else context.config.providers
    with context.database() as database, database.transaction(write=False) as tx:
        report = budgets.overview(tx, providers, context.config.diagnostics, context.clock.now())
    if json:
        emit(report)
        return
    for name, found in report.providers.items():
        say(f"{name} ({found.kind})")
        if isinstance(found, budgets.ApiBudget):
            _show_caps(found)
        else:
            _show_counters(found)
        say()
    if report.providers:
        say("To change a limit: `onceway budget set --help`.")
    else:
        say(f"No provider is turned on. Set DEEPSEEK_API_KEY, or add one to {context.home.config}.")


def _show_counters(budget: budgets.AccountBudget) -> None:
    rows = [(each.name, each.limit, each.used, moment(each.room_at) or "now") for each in budget.counters]
    table(("counter", "limit", "used", "room"), rows)
    say(f"A conversation takes {budget.replies} replies.")


def _show_caps(budget: budgets.ApiBudget) -> None:
    rows = [(cap.name, cap.limit or "none", cap.spent, cap.reserved, cap.unit) for cap in budget.caps]
    table(("cap", "limit", "spent", "reserved", "in"), rows)
    if session := next((cap.session for cap in budget.caps if cap.session), None):
        say(f"The session is the one that was active last: {session!r}.")
