"""What the store says of a request's history on an account: all that the planner needs to know."""

from msgspec import Struct

from onceway._accounts import imports, pauses, stops
from onceway._conversations.links import STEPS_PER_MARK, Known, Link
from onceway._core import jsonio, keys
from onceway._engine.routed import RoutedRequest
from onceway._store import accounts, conversations
from onceway._store.accounts import Account, Permit
from onceway._store.conversations import Linked, Progress
from onceway._store.database import Tx


class AccountState(Struct, frozen=True):
    account: Account
    known: list[Known]
    conversations: dict[str, Progress]  # those that the known replies are in
    permits: list[Permit]  # for this history

    def replies(self, conversation: str) -> int:
        latest = self.conversations[conversation].last_link
        return jsonio.load(latest, Link).replies if latest else 0


def unpaused(tx: Tx, provider: str) -> Account:
    account = accounts.get(tx, provider)
    if account.pause_code:
        raise stops.paused(account)
    return account


def read(tx: Tx, routed: RoutedRequest, provider: str, now: float) -> AccountState:
    account = unpaused(tx, provider)
    steps = [(mark, step, jsonio.load(step.link, Link)) for mark, step in _steps(tx, routed, provider)]
    names = {link.conversation for _, _, link in steps}
    progress = {name: conversations.progress(tx, provider, name, pauses.FULL) for name in names}
    return AccountState(
        account,
        [_known(mark, step, link, progress[link.conversation], routed.session) for mark, step, link in steps],
        progress,
        [
            each
            for each in accounts.standing_permits(tx, provider, now)
            if routed.extends(each.history, each.messages)
            and imports.covers(each, routed.request, routed.session)
        ],
    )


def _steps(tx: Tx, routed: RoutedRequest, provider: str) -> list[tuple[str, Linked]]:
    """The accepted steps that gave a reply in this history, each once, with that reply's mark."""
    found = {}
    for message, history in zip(routed.request.messages, routed.trail, strict=False):
        if message.role == "assistant":
            mark = keys.mark(message)
            asker = (routed.incoming.client, provider)
            for step in conversations.linked(tx, *asker, mark, history, routed.session, STEPS_PER_MARK):
                found[step.seq] = mark, step
    return list(found.values())


def _known(mark: str, step: Linked, link: Link, so_far: Progress, session: str) -> Known:
    return Known(
        link,
        mark,
        delivered=bool(step.delivered),
        superseded=so_far.last_sent > step.seq,
        full=so_far.full,
        superseded_by_delivered=so_far.last_delivered > step.seq,
        same_session=step.session == session,
    )
