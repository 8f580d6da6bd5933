"""The stops that wait for the user. Each is told by the `Remedy` that `continue` has for it."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct, structs

from onceway._core.clock import DAY
from onceway._core.settings import ProviderSettings
from onceway._core.states import State
from onceway._core.wording import figure
from onceway._engine import stops
from onceway._engine.outcomes import CANCELLED
from onceway._operator import remedies
from onceway._operator.remedies import Providers, Remedy
from onceway._operator.reports import journal
from onceway._pricing import money
from onceway._pricing.settings import ApiSettings
from onceway._providers.account import AccountProvider, is_signed_in
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts, attempts, events, steps, troubles
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

Sites = Callable[[Attempt], AccountProvider | None]

# How the stop `local_budget_exceeded` names the limit that was in its way, and that limit's value.
_LIMIT = re.compile(r"`(\w+)` (?:is|allows(?: [A-Z]{3})?) (\S+?)\.? ")


class OpenStop(Struct, frozen=True):
    kind: Literal["paused", "held", "stopped"]
    remedy: Remedy
    session: str
    at: float


def every(tx: Tx, providers: Providers, sites: Sites, now: float) -> Iterator[OpenStop]:
    """Pauses, then held steps, then the last day's other stops; each kind newest first."""
    causes = [each.pause_attempt or "" for each in accounts.paused(tx)]
    held = [each.id for each in reversed(journal.holding(tx, providers, now)) if each.id not in causes]

    def told(kind: Literal["paused", "held", "stopped"], name: str) -> OpenStop:
        attempt = attempts.get(tx, name)
        remedy = remedies.remedy(tx, attempt, providers, now)
        return OpenStop(kind, remedy, steps.get(tx, attempt.step).session, attempt.ended_at or now)

    yield from (told("paused", name) for name in causes)
    yield from (told("held", name) for name in held)
    listed = {*causes, *held}
    for each in troubles.standing(tx, now - DAY):
        if each.attempt not in listed:
            attempt = attempts.get(tx, each.attempt)
            if not _is_over(tx, attempt, providers, sites(attempt), now):
                yield told("stopped", attempt.id)


def of_attempt(tx: Tx, name: str, providers: Providers, sites: Sites, now: float) -> Remedy | None:
    """For a stop that its work has not got past: what `every` has for it, or for the pause that it met."""
    attempt = remedies.in_question(tx, name, None, now) or attempts.get(tx, name)
    waits = (
        accounts.get(tx, attempt.provider).pause_attempt == attempt.id
        or stops.hold_on(tx, attempt, remedies.policy_of(attempt, providers), now)
        or (
            (attempt.ended_at or now) >= now - DAY
            and not _is_over(tx, attempt, providers, sites(attempt), now)
        )
    )
    return remedies.remedy(tx, attempt, providers, now) if waits else None


def _is_over(
    tx: Tx, attempt: Attempt, providers: Providers, site: AccountProvider | None, now: float
) -> bool:
    """For a stop that holds nothing now. If it is over, only sending the request again is left to do."""
    ended, step = attempt.ended_at or now, steps.get(tx, attempt.step)
    if attempt.code == CANCELLED or attempt.state is State.ABANDONED:
        return True
    if stops.hold_on(tx, attempt, remedies.policy_of(attempt, providers), ended):  # and that has lapsed
        return True
    if attempt.id in events.attempts_since(tx, attempt.provider, "release", ended):
        return True
    if attempt.code == "local_budget_exceeded":
        reset = events.attempts_since(tx, attempt.provider, "reset", ended)
        return bool(reset) or _limit_changed(attempt.reason or "", providers.get(attempt.provider))
    if not attempt.on_account:
        return False
    if attempt.code == "login_required" and site and is_signed_in(site):
        return True
    if any(each.history == step.history for each in accounts.standing_permits(tx, attempt.provider, now)):
        return True
    # It caused a pause or met one. That is listed by itself until it is lifted.
    lifted = events.attempts_since(tx, attempt.provider, "resume", ended)
    pauses = {accounts.get(tx, attempt.provider).pause_code, *(attempts.get(tx, e).code for e in lifted if e)}
    return attempt.id in lifted or (attempt.state is State.DROPPED and attempt.code in pauses)


def _limit_changed(reason: str, settings: ProviderSettings | None) -> bool:
    named = None if reason.startswith("This token") else _LIMIT.search(reason)
    if not (named and isinstance(settings, ApiSettings | AccountSettings)):
        return False
    limit = structs.asdict(settings.budget).get(named[1])
    return limit is None or figure(limit if isinstance(limit, int) else money.text(limit)) != named[2]
