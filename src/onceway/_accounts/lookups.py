"""What the record says of a generation whose reply is looked for on the site."""

from msgspec import structs

from onceway._core.prompts import Cursor
from onceway._engine.receipts import Receipt
from onceway._providers.account import Sent
from onceway._store import conversations, events
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

_EVENT = "look-up"


def recorded(attempt: Attempt, receipt: Receipt, has_tools: bool) -> Sent:
    located = Cursor(attempt.conversation, attempt.message) if attempt.conversation else None
    prompt, parent = (receipt.passage.prompt_hash, receipt.passage.parent) if receipt.passage else ("", None)
    search = receipt.fields.get("search") is True
    return Sent(attempt.model, prompt, parent, located, tools_in_text=has_tools, search=search)


def sent_of(tx: Tx, attempt: Attempt, receipt: Receipt, has_tools: bool) -> Sent:
    """With the replies in its conversation that are other attempts'."""
    taken = conversations.other_replies(tx, attempt.provider, attempt.conversation or "", attempt.id)
    return structs.replace(recorded(attempt, receipt, has_tools), taken=taken)


def note(tx: Tx, attempt: Attempt, now: float) -> None:
    events.append(tx, now, attempt.provider, _EVENT, attempt.id)


def was_made(tx: Tx, attempt: Attempt) -> bool:
    return attempt.id in events.attempts_since(tx, attempt.provider, _EVENT, 0)
