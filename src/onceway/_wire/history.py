"""Every call in a history is answered, and every result answers a call."""

from collections.abc import Sequence

from onceway._core.errors import Stop
from onceway._core.messages import Message
from onceway._core.wording import neutral
from onceway._wire.fields import Place, invalid

_MOVED = "moved a message that stood between a call and its result to after the results"


def paired(messages: Sequence[Message], notes: set[str], places: Sequence[Place] = ()) -> tuple[Message, ...]:
    """The history with each batch of results right after its calls, as providers insist.

    `places` say where the client wrote each message, if not as in Chat Completions.
    """
    ordered: list[Message] = []
    between: list[Message] = []
    waiting: dict[str | None, int] = {}  # how many calls with each id have no result yet
    owed = caller = 0
    for index, message in enumerate(messages):
        if message.role == "tool":
            if not waiting.get(message.call_id):
                raise invalid(
                    places[index] if places else ("messages", index, "tool_call_id"),
                    "answers no open call of the assistant message before it: it is an orphan tool result",
                )
            waiting[message.call_id] -= 1
            owed -= 1
            ordered.append(message)
            if between and not owed:
                ordered += between
                between = []
                notes.add(_MOVED)
        elif not owed:
            ordered.append(message)
            if message.calls:
                waiting, owed, caller = {}, len(message.calls), index
                for call in message.calls:
                    waiting[call.id] = waiting.get(call.id, 0) + 1
        elif message.role == "assistant":
            break
        else:
            between.append(message)
    if owed:
        place = places[caller] if places else ("messages", caller, "tool_calls")
        raise _unanswered(place, next(call for call, count in waiting.items() if count))
    return tuple(ordered)


def _unanswered(place: Place, call: str | None) -> Stop:
    named = f" ({shown})" if (shown := neutral(call or "")) else ""
    return invalid(place, f"has an unanswered call{named}: no tool message gives its result")
