"""A history, cut into turns, with the digests that say which parts of it have changed."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from onceway._core import keys
from onceway._core.messages import Call, Message, Request

# The user message in which a wire or a client passes on the images of a batch of results. A site gets only
# their placeholders, and the message goes when the results are pruned, so it counts for nothing.
_HEADING = r"(?:From the result of call [^\n]*|Attached (?:image\(s\)|images?|media) from tool results?):"
_ATTACHMENTS = re.compile(rf"{_HEADING}(?:\n(?:{_HEADING}|\[\w+ omitted[^\n\]]*\]))*")


class Turn(Struct, frozen=True, kw_only=True):
    """What a client said between two replies, and the reply that it got. The last turn has no reply yet."""

    depth: int  # the number of replies before it
    messages: tuple[Message, ...]
    previous: str  # the mark of the reply before it, or ""
    mark: str  # the mark of its own reply, or ""
    calls: tuple[Call, ...]  # those of its own reply
    earlier: str  # the trail of the turn before it
    words: str  # digest of `previous` and this turn's user messages
    system: str  # digest of every system message so far
    all_results: str  # digest of every tool result so far

    @property
    def trail(self) -> str:
        """Identifies every reply and user message so far. Clients rewrite the rest in their ordinary work."""
        return keys.digest_of((self.earlier, self.words))

    @property
    def said(self) -> list[str]:
        return _users_texts(self.messages)

    def texts(self, role: str) -> list[str]:
        return [message.text for message in self.messages if message.role == role]

    def words_without(self, skipped: int) -> str | None:
        """`words` as it was before the last `skipped` user messages came. None if there are none such."""
        late = self.messages[-skipped:]
        if len(late) < skipped or any(message.role != "user" for message in late):
            return None
        return _words(self.previous, self.messages[:-skipped])


def marks(request: Request) -> list[str]:
    """What to look up in the store: the mark of each assistant message."""
    return [keys.mark(message) for message in request.messages if message.role == "assistant"]


def spoken(messages: Iterable[Message]) -> list[Message]:
    """Without blank assistant messages: a client may keep one from a reply that stopped while reasoning."""
    return [m for m in messages if m.role != "assistant" or m.calls or m.text.strip()]


def split(request: Request) -> list[Turn]:
    turns: list[Turn] = []
    said: list[Message] = []
    for message in spoken(request.messages):
        if message.role == "assistant":
            turns.append(_turn(turns[-1] if turns else None, said, message))
            said = []
        else:
            said.append(message)
    return [*turns, _turn(turns[-1] if turns else None, said, None)]


def size(*texts: str) -> int:
    """Bytes of UTF-8."""
    return sum(len(text.encode(errors="surrogatepass")) for text in texts)


def _turn(before: Turn | None, said: Sequence[Message], reply: Message | None) -> Turn:
    previous = before.mark if before else ""
    system = before.system if before else ""
    for message in said:
        if message.role == "system":
            system = keys.digest_of((system, message.text.strip()))
    results = keys.digest_of(sorted((m.call_id or "", m.text) for m in said if m.role == "tool"))
    return Turn(
        depth=before.depth + 1 if before else 0,
        messages=tuple(said),
        previous=previous,
        mark=keys.mark(reply) if reply else "",
        calls=reply.calls if reply else (),
        earlier=before.trail if before else "",
        words=_words(previous, said),
        system=system,
        all_results=keys.digest_of((before.all_results if before else "", results)),
    )


def _words(previous: str, said: Sequence[Message]) -> str:
    # Joined as the parts of one message are, since some clients merge user messages that stand together.
    return keys.digest_of((previous, "\n".join(text.strip() for text in _users_texts(said))))


def _users_texts(messages: Sequence[Message]) -> list[str]:
    return [m.text for m in messages if m.role == "user" and not _ATTACHMENTS.fullmatch(m.text)]
