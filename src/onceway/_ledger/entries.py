"""What the books are told about an attempt, and how those facts are read off a request."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.digests import BodyDigest
from onceway._core.histories import HistoryDigest, arguments_in
from onceway._core.messages import Attachment, Message, Request, Text, Tool
from onceway._core.states import Purpose

# Tokens that a chat template adds, besides those that the body's own JSON keys and quotes make up for.
_PREAMBLE = 256
_TOOLS_PREAMBLE = 768
_ARGUMENT = 24  # the markup round one argument of an earlier call
_IMAGE = 50_000  # the dearest that we know of is 48,169, on GPT-4o mini
_LOOK_BACK = 32  # earlier requests that one is held against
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


class Size(NamedTuple):
    bound: int
    has_files: bool  # they are not in the bound: a file's size says nothing of its tokens


class History(Struct, frozen=True):
    """A request's messages and tools, by which an earlier request that it extends is found."""

    messages: Sequence[Message]
    trail: Sequence[str]
    toolset: str

    def key(self, length: int | None = None) -> str:
        return self.trail[len(self.messages) if length is None else length][-16:] + self.toolset[-8:]

    def starts(self) -> dict[str, int]:
        """The key and length of each start that may have been a request: mostly, a reply follows one."""
        whole = len(self.messages)
        replies = (at for at in range(whole - 1, 0, -1) if self.messages[at].role == "assistant")
        lengths = (*range(whole, max(whole - 4, 0), -1), *islice(replies, _LOOK_BACK))
        return {self.key(length): length for length in lengths}

    def bound_after(self, length: int) -> int:
        """At least as many tokens as the later messages hold."""
        later = self.messages[length:]
        said = [
            (each.role, each.text, each.reasoning, *(call.arguments for call in each.calls)) for each in later
        ]
        return len(jsonio.dumps(said)) + _IMAGE * sum(len(each.attachments) for each in later)


class Entry(Struct, frozen=True, kw_only=True):
    attempt: str
    provider: str
    model: str
    client: str
    session: str  # "" if the client named none
    turn: str
    step: str
    messages: int
    purpose: Purpose = Purpose.ANSWER
    body: bytes  # as it is sent
    input_bound: int
    history: History | None = None
    has_files: bool = False
    window: int | None = None
    max_output: int | None = None  # the model's own, as its provider lists it
    thinking: bool | None
    free: bool = False
    effort: object = None  # the request's `reasoning_effort`: at "max", DeepSeek's default limit doubles


def measured(
    messages: Sequence[Message], tools: Sequence[Tool], body: BodyDigest, known: HistoryDigest | None = None
) -> Size:
    """At least as many tokens as the provider can count, since no token is shorter than a byte.

    `known` is the digest of these very messages, if it is at hand.
    """
    text, more, has_files = body.size, _PREAMBLE + _TOOLS_PREAMBLE * bool(tools), False
    more += _ARGUMENT * (known.arguments if known else sum(arguments_in(each.calls) for each in messages))
    for message in messages if not known or known.has_attachments else ():
        for part in message.attachments:
            more += _IMAGE * (part.kind == "image")
            has_files |= part.kind != "image"
            text -= _inline_size(part)
    # A template may write schemas and arguments out again, with a space after each comma and colon.
    return Size(max(text, 0) + more + body.separators, has_files)


def turn_of(request: Request, trail: Sequence[str]) -> str:
    """How many messages the turn's first request had, and a hash of the history up to the user's words."""
    messages = request.messages
    place = len(messages)
    while place and (messages[place - 1].role != "user" or _is_a_notice(messages[place - 1])):
        place -= 1
    length = place
    while length < len(messages) and messages[length].role in ("user", "system"):
        length += 1
    return f"{length}-{trail[place or length][-12:]}"


def starts_turn(entry: Entry) -> bool:
    """Whether no reply follows the user's words yet."""
    return entry.turn.startswith(f"{entry.messages}-")


def _is_a_notice(message: Message) -> bool:
    return all(isinstance(part, Text) and part.text.startswith(_NOTICES) for part in message.content)


def _inline_size(attachment: Attachment) -> int:
    match attachment.part:
        case {"image_url": {"url": str(url)}} if url.startswith("data:"):
            return len(url)
        case {"file": {"file_data": str(data)}} | {"input_audio": {"data": str(data)}}:
            return len(data)
    return 0
