"""Where a request goes in an account's conversations, and what is said there."""

from msgspec import Struct, structs

from onceway._accounts.pauses import FULL
from onceway._accounts.queue import AccountQueue
from onceway._accounts.state import AccountState
from onceway._accounts.stops import NO_ARCHIVE
from onceway._conversations import planner, rebuilds
from onceway._conversations.links import Site
from onceway._conversations.plans import Extend, Foreign, Full, Open, Plan, Rebuild
from onceway._core import jsonio
from onceway._core.errors import Problem, Stop
from onceway._core.messages import Request
from onceway._core.prompts import Cursor
from onceway._core.wording import neutral
from onceway._store.accounts import Permit


class Place(Struct, frozen=True):
    plan: Open | Extend | Rebuild
    cursor: Cursor | None
    permit: Permit | None


def find(request: Request, found: AccountState, site: Site, queue: AccountQueue, *, roll_over: bool) -> Place:
    """Raises Stop if the history may not be sent."""
    plan = _counted(planner.plan(request, found.known, site), found)
    if isinstance(plan, Open):
        return Place(plan, _spare_chat(found, site), None)
    permits = (each for each in found.permits if each.owner == site.owner)
    permit = next((each for each in permits if queue.archives.verify(each.archive, each.digest)), None)
    if permit or roll_over:
        link, replies = (None, 0) if isinstance(plan, Foreign) else (plan.link, plan.replies)
        why = _imported(permit) if permit else "the conversation was full, and rollover is on"
        return Place(Rebuild(link=link, replies=replies, why=why), _spare_chat(found, site), permit)
    if isinstance(plan, Extend):
        conversation = plan.link.conversation
        message = plan.link.message if site.branches else found.conversations[conversation].last_message
        return Place(plan, Cursor(conversation, message), None)
    if isinstance(plan, Rebuild) and queue.settings.rebuild == "auto":
        return Place(plan, _spare_chat(found, site), None)
    code = FULL if isinstance(plan, Full) else "unknown_history"
    message = f"This history cannot go on in its conversation: {plan.why}. Nothing was sent."
    raise Stop(code, message)


def text(request: Request, body: bytes, place: Place, site: Site, queue: AccountQueue) -> str:
    """For a rebuild that takes a hand-over packet, this writes `body` to an archive."""
    if not isinstance(place.plan, Rebuild):
        return place.plan.text
    said = rebuilds.rebuild_text(request, site, place.permit.archive if place.permit else None)
    while not isinstance(said, str):
        try:
            archive = queue.archives.write(body)
        except Problem as problem:
            remedy = neutral(str(problem), "Run `onceway prune` to make room for it.")
            raise Stop("unknown_history", f"{NO_ARCHIVE} Nothing was sent.", remedy) from None
        said = rebuilds.rebuild_text(request, site, str(archive.path))
    return said


def _imported(permit: Permit) -> str:
    return "the user imported the history" + (f" from {permit.source}" if permit.source else "")


def _counted(plan: Plan, found: AccountState) -> Plan:
    """The replies on a conversation's other branches count too."""
    if isinstance(plan, Open | Foreign) or plan.link is None:
        return plan
    return structs.replace(plan, replies=max(plan.replies, found.replies(plan.link.conversation)))


def _spare_chat(found: AccountState, site: Site) -> Cursor | None:
    owner, model, conversation = jsonio.loads(found.account.spare_chat or b'["", "", ""]')
    return Cursor(conversation) if (owner, model) == (site.owner, site.model) else None
