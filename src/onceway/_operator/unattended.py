"""What a starting bridge does for an unattended account that an earlier one left with an unknown outcome."""

from contextlib import suppress

from onceway._accounts import lookups, pauses
from onceway._core.errors import Problem, Stop
from onceway._core.states import State
from onceway._engine.outcomes import UNKNOWN
from onceway._operator import holds
from onceway._operator.operator import Operator
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts, attempts
from onceway._store.attempts import Attempt
from onceway._store.database import Tx


async def look_for_lost_replies(operator: Operator) -> None:
    """One that is found goes to its request's repeat."""
    for name, settings in operator.providers().items():
        unattended = isinstance(settings, AccountSettings) and settings.unattended
        if unattended and (lost := await operator.store.run(_not_looked_for, name)):
            with suppress(Problem, Stop):
                await operator.recheck(lost.id, fetch=True)
            await operator.store.run(_lift_if_found, lost, operator.clock.now())


def _not_looked_for(tx: Tx, provider: str) -> Attempt | None:
    account = accounts.get(tx, provider)
    if (account.pause_code, account.pause_state) != (UNKNOWN, State.UNKNOWN):
        return None
    attempt = attempts.get(tx, account.pause_attempt or "")
    return None if lookups.was_made(tx, attempt) else attempt


def _lift_if_found(tx: Tx, lost: Attempt, now: float) -> None:
    attempt = attempts.get(tx, lost.id)
    found = attempt.state in (State.ACCEPTED, State.REJECTED) and attempt.code != pauses.LOOPED
    if found and accounts.lock(tx, lost.provider).pause_attempt == lost.id:
        holds.resume(tx, lost.provider, now)
