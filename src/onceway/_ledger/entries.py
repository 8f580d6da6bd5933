"""What the books are told about an attempt, and how those facts are read off a request."""

from collections.abc import Sequence

from msgspec import Struct

from onceway._core.digests import BodyDigest
from onceway._core.messages import Attachment, Message, Request, Tool
from onceway._ledger.output_limits import OutputLimit

# Tokens that a chat template adds, besides those that the body's own JSON keys and quotes make up for.
_PREAMBLE = 256
_TOOLS_PREAMBLE = 768
_ARGUMENT = 24  # the markup round one argument of an earlier call
_IMAGE = 50_000  # the dearest that we know of is 48,169, on GPT-4o mini
_OTHER_ATTACHMENT = 1_000_000  # a file's size says nothing of its tokens, so it may fill the context
# How the messages begin that clients add by themselves, under the user's role.
_NOTICES = (
    "<system-reminder>",
    "<goal_round>",
    "Current runtime context.",
    "Time sampled",
    "background job",
    "Background subagent",
    "[model changed:",
)


class Entry(Struct, frozen=True, kw_only=True):
    attempt: str
    provider: str
    model: str
    client: str
    session: str  # "" if the client named none
    turn: str
    step: str
    messages: int
    input_bound: int
    output_limit: OutputLimit
    thinking: bool | None
    effort: object = None  # the request's `reasoning_effort`: at "max", DeepSeek's default limit doubles


def input_bound(messages: Sequence[Message], tools: Sequence[Tool], body: BodyDigest) -> int:
    """At least as many tokens as the provider can count, since no token is shorter than a byte."""
    text, more = body.size, _PREAMBLE
    if tools:
        more += _TOOLS_PREAMBLE
    for message in messages:
        for call in message.calls:
            more += _ARGUMENT * call.arguments.count('":')
        for part in message.parts:
            if not isinstance(part, str):
                more += _IMAGE if part.kind == "image" else _OTHER_ATTACHMENT
                text -= _inline_size(part)
    # A template may write schemas and arguments out again, with a space after each comma and colon.
    return max(text, 0) + more + body.separators


def turn_of(request: Request, trail: list[str]) -> str:
    """How many messages the turn's first request had, and a hash of the history up to the user's words."""
    messages = request.messages
    place = len(messages)
    while place and not _is_the_users(messages[place - 1]):
        place -= 1
    length = place
    while length < len(messages) and messages[length].role in ("user", "system"):
        length += 1
    return f"{length}-{trail[place or length][-12:]}"


def starts_turn(entry: Entry) -> bool:
    """Whether no reply follows the user's words yet."""
    return entry.turn.startswith(f"{entry.messages}-")


def _is_the_users(message: Message) -> bool:
    return message.role == "user" and not all(
        isinstance(part, str) and part.startswith(_NOTICES) for part in message.parts
    )


def _inline_size(attachment: Attachment) -> int:
    match attachment.part:
        case {"image_url": {"url": str(url)}} if url.startswith("data:"):
            return len(url)
    return 0
