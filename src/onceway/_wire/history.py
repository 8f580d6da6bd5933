"""Every call in a history is answered, and every result answers a call."""

from collections.abc import Sequence

from onceway._core.errors import Stop
from onceway._core.messages import Call, Message, Text
from onceway._core.wording import neutral
from onceway._wire.checkpoints import State
from onceway._wire.fields import Place, invalid

_NO_RESULT = "No result was recorded for this call. It may not have run."
_ORPHAN = "The result of a tool call that is no longer in this history:"


class InTurn(State):
    """Give it each message. The first `count` need no closer look: each call's result comes in its turn."""

    def __init__(self) -> None:
        self.count = self._given = 0
        self._waiting: list[str] = []
        self._broken = False

    def add(self, message: Message) -> None:
        self._given += 1
        if message.role == "tool":
            self._broken |= not self._waiting or self._waiting.pop() != message.call_id
        elif self._waiting:
            self._broken = True
        elif message.role == "assistant":
            self._waiting = [part.id for part in reversed(message.parts) if type(part) is Call]
        if not (self._waiting or self._broken):
            self.count = self._given


class Paired:
    """The history with each batch of results right after its calls, as providers insist.

    The first `in_turn` are so already. `places` say where the client wrote each message, if not as in Chat.
    """

    def __init__(self, messages: Sequence[Message], in_turn: int, places: Sequence[Place] = ()) -> None:
        self.notes: set[str] = set()
        self.fault: Stop | None = None  # the first thing that had to be made up or recast
        self._places = places
        self._ordered: list[Message] = []
        self._between: list[Message] = []
        self._waiting: dict[str, int] = {}  # how many calls with each id have no result yet
        self._owed = self._caller = 0
        self._ordered += messages[:in_turn]
        for index, message in enumerate(messages[in_turn:], in_turn):
            if message.role == "tool":
                self._result(index, message)
            elif message.role == "assistant":
                self._reply(index, message)
            else:
                (self._between if self._owed else self._ordered).append(message)
        self._make_up_results()
        self.messages = tuple(self._ordered)

    def _reply(self, index: int, message: Message) -> None:
        if self._owed:
            self._make_up_results()
        self._ordered.append(message)
        if calls := message.calls:
            self._waiting, self._owed, self._caller = {}, len(calls), index
            for call in calls:
                self._waiting[call.id] = self._waiting.get(call.id, 0) + 1

    def _result(self, index: int, message: Message) -> None:
        if not self._waiting.get(call := message.call_id or ""):
            self._orphan(index, message)
            return
        self._waiting[call] -= 1
        self._owed -= 1
        self._ordered.append(message)
        if self._between and not self._owed:
            self.notes.add("moved a message that stood between a call and its result to after the results")
            self._end_batch()

    def _orphan(self, index: int, message: Message) -> None:
        self.fault = self.fault or invalid(
            self._places[index] if self._places else ("messages", index, "tool_call_id"),
            "answers no open call of the assistant message before it: it is an orphan tool result",
        )
        self.notes.add("sent a tool result that answers no call as the user's text")
        said = Message("user", (Text(_ORPHAN), *message.content))
        (self._between if self._owed else self._ordered).append(said)

    def _make_up_results(self) -> None:
        unanswered = [call for call, count in self._waiting.items() for _ in range(count)]
        if not unanswered:
            return
        place = self._places[self._caller] if self._places else ("messages", self._caller, "tool_calls")
        named = f" ({shown})" if (shown := neutral(unanswered[0])) else ""
        complaint = f"has an unanswered call{named}: no tool message gives its result"
        self.fault = self.fault or invalid(place, complaint)
        self.notes.add("gave each unanswered call a result that says that none was recorded")
        self._ordered += [Message.result(call, _NO_RESULT) for call in unanswered]
        self._waiting, self._owed = {}, 0
        self._end_batch()

    def _end_batch(self) -> None:
        self._ordered += self._between
        self._between = []
