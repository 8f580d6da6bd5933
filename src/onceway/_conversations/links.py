"""What the store keeps of a conversation, so that a later history can be matched against it."""

from msgspec import Struct, structs

from onceway._conversations.turns import size
from onceway._core import jsonio
from onceway._core.replies import Reply
from onceway._core.settings import PromptFormat

# For a very long history the store gives only this many steps for each mark, the latest ones.
STEPS_PER_MARK = 8


class Site(Struct, frozen=True):
    """The account and model that a request is for."""

    owner: str
    model: str
    branches: bool  # a conversation can go on from an earlier reply
    format: PromptFormat
    max_prompt_bytes: int
    conversation_bytes: int | None = None  # how much a conversation holds, if that is known
    max_escaped_bytes: int | None = None  # the room for a prompt as a JSON string, where a body has a limit

    def takes(self, prompt: str) -> bool:
        if size(prompt) > self.max_prompt_bytes:
            return False
        return self.max_escaped_bytes is None or len(jsonio.dumps(prompt)) <= self.max_escaped_bytes


class Trace(Struct, frozen=True, array_like=True):
    """What is kept of one tool result."""

    digest: str
    size: int
    markers: str  # digest of the pruning markers that it held from the start, or ""


class Seen(Struct, frozen=True, kw_only=True):
    """Digests of the request that a reply answered. They grow with its prompt, never with the history."""

    trail: str  # every reply and user message
    system: str
    tools: str
    all_results: str
    # Its last turn alone, which can still be recognised when the turns before it are gone.
    depth: int
    previous: str
    words: str
    user_messages: int
    user_bytes: int
    # The tool results that went out with this prompt: those from the turn `since` on.
    since: int
    results: tuple[Trace, ...]


class Link(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An accepted reply's place in a conversation. Stored for ever, so a new field needs a default."""

    owner: str
    model: str
    conversation: str
    message: str | None
    replies: int  # accepted replies, this one included, counted on across rebuilds
    sent: int  # bytes of prompts in this conversation, up to this reply
    received: int  # bytes of replies, likewise
    seen: Seen
    pruned: bool = False  # the conversation holds results that the client has shortened since
    skipped: int = 0

    def skipping(self, count: int) -> "Link":
        """For a reply that went to a request with `count` more user messages at its end than its own had."""
        return structs.replace(self, skipped=count)


class Draft(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All of a link that is known before sending, so that a recovered reply needs no request."""

    owner: str
    model: str
    replies: int  # accepted replies before this one
    sent: int
    received: int
    seen: Seen
    pruned: bool = False

    def plus(self, text: str) -> "Draft":
        """With one more prompt for the same step: a repair or a continuation."""
        return structs.replace(self, sent=self.sent + size(text))

    def close(self, conversation: str, message: str | None, reply: Reply) -> Link:
        return Link(
            owner=self.owner,
            model=self.model,
            conversation=conversation,
            message=message,
            replies=self.replies + 1,
            sent=self.sent,
            received=self.received + size(reply.text, *(call.arguments for call in reply.calls)),
            seen=self.seen,
            pruned=self.pruned,
        )


class Known(Struct, frozen=True):
    """An accepted step whose reply has the mark of an assistant message in the request."""

    link: Link
    mark: str
    delivered: bool = True
    superseded: bool = False  # a later generation was sent in that conversation
    full: bool = False  # the site has said that the conversation is full
    superseded_by_delivered: bool = False  # and the reply to one of those generations was delivered
    same_session: bool = False
