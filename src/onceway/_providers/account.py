"""What the engine asks of an account provider, on top of what it asks of any."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct
from msgspec.structs import replace

from onceway._core.events import Event, Finished, Refused
from onceway._core.messages import Message
from onceway._core.prompts import Cursor, Prompt
from onceway._core.scrub import scrub
from onceway._core.wording import printable
from onceway._providers.protocol import Gate, Provider

# The detail of the one refusal that permits a rollover: the site said, before any text, that the
# conversation is full and that it kept nothing of the reply.
EXACT_OVERFLOW = "the conversation is full, and the site cleared the reply before any text"

_DETAIL_LENGTH = 1000


class Needs(Struct, frozen=True):
    """The whole sequence of one generation, so that room for it can be checked before it starts."""

    http: int  # every HTTP call, the generation's own included
    chats: int


class Sent(Struct, frozen=True):
    """What the record holds on a generation: enough to tell whether a reply is the answer to it."""

    model: str
    prompt: str  # keys.digest_of(the prompt's text)
    parent: Cursor | None  # where it went on from
    located: Cursor | None  # the last Located that the adapter yielded
    taken: frozenset[str] = frozenset()  # the replies in that conversation that answer other attempts
    tools_in_text: bool = False  # the request offered the client's tools
    search: bool = False  # it turned on the site's search


class AccountProvider(Provider, Protocol):
    """Its prompts are one user message, whose text is exactly what goes to the site."""

    def owner(self) -> str | None:
        """Whose conversations these are: it changes when the account does. None without a sign-in."""

    def needs(self, prompt: Prompt) -> Needs: ...

    def reread(self, recorded: bytes, sent: Sent) -> Sequence[Event]:
        """Parse a recorded stream again, offline. Raises Lost as `generate` would."""


@runtime_checkable
class HasHistory(Protocol):
    """An account on which a lost reply can be looked for."""

    async def look_up(self, sent: Sent, gate: Gate) -> Sequence[Event]:
        """Find a finished reply in the site's history, with one counted call that changes nothing.

        Gives a Refused if the site refuses the call. Raises Lost if it shows no match.
        """


@runtime_checkable
class Expires(Protocol):
    """An account whose sign-in says when it runs out."""

    def has_expired(self) -> bool: ...

    def needs_login(self) -> bool:
        """It has none, or one that has expired and would not be renewed."""


@runtime_checkable
class RunsProgram(Protocol):
    def lack(self) -> str | None:
        """What keeps its program from being started."""


def is_signed_in(site: AccountProvider) -> bool:
    return not site.needs_login() if isinstance(site, Expires) else site.owner() is not None


def text_of(messages: Sequence[Message]) -> str:
    (message,) = messages
    return message.text


def thinking_as_asked(event: Event, prompt: Prompt) -> Event:
    """Where the bridge has no switch for reasoning, a request that turns it off is only spared it."""
    if isinstance(event, Finished) and prompt.options.reasons is False:
        return Finished(event.raw.reworded(reasoning=""))
    return event


def scrubbed(event: Event, secrets: Sequence[str]) -> Event:
    """A site's words may quote the sign-in or the prompt, so both belong in `secrets`."""
    if isinstance(event, Refused) and event.detail != EXACT_OVERFLOW:
        return replace(event, detail=safe(event.detail, secrets))
    if isinstance(event, Finished) and event.raw.detail:
        return Finished(replace(event.raw, detail=safe(event.raw.detail, secrets)))
    return event


def safe(detail: str, secrets: Sequence[str]) -> str:
    return printable(scrub(detail[:_DETAIL_LENGTH], secrets))
