"""`history import`: permit one rebuild of a history that the bridge would not send by itself."""

from msgspec import Struct

from onceway._accounts import stops
from onceway._conversations import rebuilds
from onceway._conversations.links import Site
from onceway._core import histories, keys
from onceway._core.clock import MINUTE
from onceway._core.errors import Problem
from onceway._core.messages import Request
from onceway._core.states import OPEN, State
from onceway._core.wording import printable
from onceway._store import accounts, bodies, events
from onceway._store.accounts import Permit
from onceway._store.attempts import Attempt
from onceway._store.bodies import KeptRequest
from onceway._store.database import Tx
from onceway._system.archives import Archives

VALID_FOR = 10 * MINUTE

_LABEL_LENGTH = 80


class Imported(Struct, frozen=True):
    request: Request
    body: bytes  # as it was given
    session: str | None  # None binds none
    source: str | None  # the user's label for where it came from


def covers(permit: Permit, request: Request, session: str) -> bool:
    """Whether a request with the permit's history is also the one that was imported."""
    return permit.set_up in (None, _set_up(request)) and permit.session in (None, session)


def stopped_request(tx: Tx, attempt: Attempt) -> KeptRequest:
    if not attempt.on_account:
        raise Problem(
            f"Attempt {attempt.id} was for an API, which takes any valid history without an import."
        )
    if attempt.state in (*OPEN, State.ACCEPTED):
        raise Problem(
            f"Attempt {attempt.id} is {attempt.state}. Only a history that stopped can be imported."
        )
    if not (kept := bodies.request(tx, attempt.step)):
        raise Problem(
            f"The request of attempt {attempt.id} is not kept. Send it again, and import the new stop."
        )
    return kept


def issue(tx: Tx, provider: str, imported: Imported, site: Site, archives: Archives, now: float) -> str:
    request = imported.request
    history = histories.trail(request.messages)[-1]
    if accounts.rebuilt_by(tx, provider, history):
        raise Problem(stops.REBUILT_ONCE)
    rebuilds.rebuild_text(request, site, None)  # so that a part that cannot fit stops it now
    archive = archives.write(imported.body)
    permit = Permit(
        provider=provider,
        history=history,
        messages=len(request.messages),
        owner=site.owner,
        archive=str(archive.path),
        digest=archive.digest,
        expires_at=now + VALID_FOR,
        set_up=_set_up(request),
        session=imported.session,
        source=printable(imported.source[:_LABEL_LENGTH]) if imported.source else None,
    )
    accounts.issue(tx, permit)
    events.append(tx, now, provider, "import")
    return (
        f"Within 10 minutes, this history may be rebuilt once in a new conversation on {provider}. "
        f"Send it again, or send a new message in that session. Its archive is {archive.path}."
    )


def _set_up(request: Request) -> str:
    return keys.digest_of((request.tools, request.options.reasons))
