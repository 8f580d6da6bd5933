"""The ways in which a history can go on. `why` is for the journal."""

from msgspec import Struct

from onceway._conversations.links import Link


class Open(Struct, frozen=True, kw_only=True):
    """Send `text` to a new conversation."""

    text: str
    why: str
    replies: int = 0  # accepted replies before this one


class Extend(Struct, frozen=True, kw_only=True):
    """Send `text` after the reply of `link` or, on a site without branching, at its conversation's end."""

    text: str
    link: Link
    replies: int
    why: str
    pruned: bool = False


class Rebuild(Struct, frozen=True, kw_only=True):
    """Send the history, or a hand-over packet, to a new conversation."""

    link: Link | None  # the latest reply of ours
    replies: int
    why: str


class Foreign(Struct, frozen=True, kw_only=True):
    """Send nothing: this account did not have the conversation that the history tells of."""

    why: str


class Full(Struct, frozen=True, kw_only=True):
    """Send nothing: the conversation that the history extends has no room."""

    link: Link
    replies: int
    why: str


Plan = Open | Extend | Rebuild | Foreign | Full
