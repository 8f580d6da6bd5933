"""`onceway budget reset`."""

from onceway._accounts import allowances
from onceway._app.operating import operating
from onceway._cli.output import confirm, say, table
from onceway._cli.parameters import Given, Yes


async def reset(provider: str, /, *, yes: Yes = False, context: Given) -> None:
    """Set an account's six counters to zero, after showing them. The site's own limits do not change.

    Example: `onceway budget reset deepseek`

    Parameters
    ----------
    provider
        An account provider.
    """
    async with operating(context) as operator:
        allowance = operator.account(provider).budget
        counters, revision = await operator.store.run(
            allowances.before_reset, provider, allowance, context.clock.now()
        )
        table(("counter", "used", "limit"), [(each.name, each.used, each.limit) for each in counters])
        confirm("Reset these? Answer within a minute.", yes=yes)
        del context.config  # read it again, since a changed limit voids the confirmation too
        say(await operator.reset(provider, revision))
