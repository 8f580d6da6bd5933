"""What the store says of a request's history on an account: all that the planner needs to know."""

from dataclasses import dataclass
from functools import cache, partial

from onceway._conversations.links import STEPS_PER_MARK, Known, Link
from onceway._core import jsonio, keys
from onceway._engine import stops
from onceway._engine.job import Job
from onceway._store import accounts, conversations
from onceway._store.accounts import Account, Permit
from onceway._store.database import Tx


@dataclass(frozen=True)
class Standing:
    account: Account
    known: list[Known]
    permits: list[Permit]  # for this history


def unpaused(tx: Tx, provider: str) -> Account:
    account = accounts.get(tx, provider)
    if account.pause_code:
        raise stops.paused(account)
    return account


def read(tx: Tx, job: Job, now: float) -> Standing:
    account = unpaused(tx, job.route.name)
    permits = accounts.standing_permits(tx, job.route.name, now)
    return Standing(
        account, _known(tx, job), [each for each in permits if job.extends(each.history, each.messages)]
    )


def _known(tx: Tx, job: Job) -> list[Known]:
    provider, known = job.route.name, {}
    progress = cache(partial(conversations.progress, tx, provider, full_code=stops.FULL))
    for message, history in zip(job.request.messages, job.trail, strict=False):
        if message.role != "assistant":
            continue
        mark = keys.mark(message)
        for step in conversations.linked(
            tx, job.order.client, provider, mark, history, job.session, STEPS_PER_MARK
        ):
            link = jsonio.load(step.link, Link)
            so_far = progress(link.conversation)
            known[step.seq] = Known(
                link,
                mark,
                delivered=bool(step.delivered),
                superseded=so_far.last_sent > step.seq,
                full=bool(so_far.full),
                superseded_by_delivered=so_far.last_delivered > step.seq,
                same_session=step.session == job.session,
            )
    return list(known.values())
