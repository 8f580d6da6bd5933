"""The attempts that are under way on any replica, and what each waits for, as the journal shows it."""

from collections.abc import Sequence

from msgspec import Struct

from onceway._accounts import allowances
from onceway._core.states import State
from onceway._operator.remedies import Providers
from onceway._providers.allowance import AccountSettings
from onceway._store import attempts, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

_SHOWN = 50
NOTICEABLE_SECONDS = 1  # a shorter wait is not worth a word
_CAUSES = {"provider_busy": "was busy", "provider_unreachable": "could not be reached"}


class Wait(Struct, frozen=True):
    attempt: Attempt
    session: str
    began: float  # its step
    words: str
    until: float | None = None


class Waits(Struct, frozen=True):
    count: int
    oldest: list[Wait]


def under_way(tx: Tx, providers: Providers, now: float) -> Waits:
    found, shown = attempts.still_open(tx), []
    for attempt in found[:_SHOWN]:
        step = steps.get(tx, attempt.step)
        shown.append(
            Wait(attempt, step.session, step.created_at, *_awaited(tx, attempt, found, providers, now))
        )
    return Waits(len(found), shown)


def _awaited(
    tx: Tx, attempt: Attempt, others: Sequence[Attempt], providers: Providers, now: float
) -> tuple[str, float | None]:
    """In words, and until when if that is known."""
    name, settings = attempt.provider, providers.get(attempt.provider)
    if attempt.state is not State.RESERVED:
        sent = attempt.state is State.SENT
        return f"Waiting for {name} to reply" if sent else "Its reply is being checked", None
    if isinstance(settings, AccountSettings):
        counters = allowances.counters(tx, name, settings.budget, now)
        if full := [(each.room_at, each.name) for each in counters if each.room_at]:
            return f"Waiting for room under `{max(full)[1]}`", max(full)[0]
        same = [each for each in others if each.provider == name]
        if same[0].id != attempt.id or any(each.state is not State.RESERVED for each in same):
            return f"Waiting for its turn, since {name} takes one generation at a time", None
        return f"Waiting for {name} to be ready, which includes the pause between generations", None
    # A lease is as long as the wait before the attempt and the provider's time limit together.
    due = attempt.lease_until - settings.timeout if settings else now
    if due > max(now, attempt.created_at + 0.01) and (failed := attempts.failed(tx, attempt.step)):
        last = max(failed, key=lambda each: each.ended_at or 0)
        return (
            f"Waiting to try again, since {last.provider} {_CAUSES.get(last.code or '', 'gave no reply')}",
            due,
        )
    crowded = any(each.provider == name and each.state is State.SENT for each in others)
    if crowded and now - due >= NOTICEABLE_SECONDS:
        return "Waiting for room under a cap, until running attempts have settled", None
    return "About to be sent", None
