"""The life of an attempt. The store refuses any move that is not in this table."""

from enum import StrEnum


class State(StrEnum):
    RESERVED = "reserved"  # recorded, not yet sent
    SENT = "sent"  # recorded as sent; from here on it is never sent again
    RECEIVED = "received"  # the raw reply is stored, not yet judged
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    REFUSED = "refused"  # the provider said no, or was never reached
    UNKNOWN = "unknown"  # it may have been generated, but no whole reply came
    ABANDONED = "abandoned"
    DROPPED = "dropped"  # nothing was sent


class Purpose(StrEnum):
    """Why an attempt was made."""

    ANSWER = "answer"
    RESEND = "resend"  # after an attempt that gave no reply, by the bridge or because the client asked again
    FALLBACK = "fallback"  # the same, on another target
    REPAIR = "repair"
    CONTINUATION = "continuation"
    REBUILD = "rebuild"


MOVES: dict[State, frozenset[State]] = {
    State.RESERVED: frozenset({State.SENT, State.DROPPED}),
    State.SENT: frozenset({State.RECEIVED, State.REFUSED, State.UNKNOWN, State.ABANDONED}),
    State.RECEIVED: frozenset({State.ACCEPTED, State.REJECTED}),
    State.REJECTED: frozenset({State.ACCEPTED}),
    State.UNKNOWN: frozenset({State.RECEIVED, State.ABANDONED}),
}

OPEN = frozenset({State.RESERVED, State.SENT, State.RECEIVED})
