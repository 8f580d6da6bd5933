"""Feed a captured call to the parser that met it. Nothing is sent."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from onceway._core.events import Event, Finished, Lost, Refused
from onceway._core.prompts import Cursor
from onceway._operator.captures import shapes
from onceway._operator.captures.document import Call, Generation
from onceway._providers.account import AccountProvider, Sent
from onceway._providers.sites.adapter import Adapter
from onceway._wire import chat, errors, gemini, messages, responses
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected, ReplyBuilder
from onceway._wire.ollama.read_reply import OllamaReply

# By how the path of a generation ends.
_BUILDERS: dict[str, Callable[[Expected], ReplyBuilder]] = {
    "/chat/completions": chat.API.reply_builder,
    "/responses": responses.API.reply_builder,
    "/messages": messages.API.reply_builder,
    "enerateContent": gemini.API.reply_builder,
    "/api/chat": OllamaReply,
}


class Reading(Struct, frozen=True):
    """What the parser made of one call."""

    call: str
    outcome: str  # "answered", "finished", "refused", "unknown" or "unread"
    detail: str = ""

    @property
    def ok(self) -> bool:
        return self.outcome not in ("refused", "unknown")


def replay(call: Call, account: AccountProvider | None) -> Reading:
    """Without an account, it was a call to an API."""
    name, body = f"{call.method} {call.path}", shapes.body_of(call.lines)
    if call.status is None and not body:
        return Reading(name, "unknown", "no answer came")
    try:
        events = _of_account(call, body, account) if account else _of_api(call, body)
    except Lost as lost:
        return Reading(name, "unknown", ": ".join(filter(None, (str(lost), lost.detail))))
    match events:
        case [*_, Refused(code=code)]:
            return Reading(name, "refused", code)
        case [*_, Finished(raw)]:
            return Reading(name, "finished", raw.finish)
    return Reading(name, "unread" if call.generation else "answered")


def _of_account(call: Call, body: bytes, account: AccountProvider) -> Sequence[Event]:
    if call.generation and call.status in (200, None):
        return account.reread(body, _sent(call.generation))
    refusal = account.refusal_in(call.status or 200, body) if isinstance(account, Adapter) else None
    return [refusal] if refusal else []


def _of_api(call: Call, body: bytes) -> Sequence[Event]:
    """A look-up that finds nothing is how an API's server is told from others."""
    if call.status != 200 and (call.generation or call.status not in (404, 405)):
        return [errors.refusal(call.status or 500, body, {}, ())]
    builder = next((each for end, each in _BUILDERS.items() if call.path.endswith(end)), None)
    if not (call.generation and builder):
        return []
    reader = BodyReader(builder(Expected(lenient=True)))
    return [*reader.feed(body), *reader.close()]


def _sent(generation: Generation) -> Sent:
    located = Cursor(generation.conversation) if generation.conversation else None
    return Sent(generation.model, generation.prompt, None, located, tools_in_text=True)
