"""A loop's record: the history that it sends, the calls that it answered and the tokens that it used."""

from collections import deque
from collections.abc import Awaitable, Iterable, Mapping
from typing import Any

from onceway._core.messages import Call, Message
from onceway._core.replies import Usage
from onceway._loop.client import Answer, Failure
from onceway._loop.results import CallRecord, LoopResult, Outcome
from onceway._wire.chat.write_request import wire_message


class Transcript:
    def __init__(self, messages: Iterable[Mapping[str, Any]]) -> None:
        self.messages = [dict(message) for message in messages]
        self.calls: list[CallRecord] = []
        self._usage: list[Usage] = []
        self._waiting: deque[Call] = deque()

    @property
    def requests(self) -> int:
        return len(self._usage)

    async def record(self, request: Awaitable[Answer]) -> Answer:
        """The assistant's message is in the history before anything is made of it."""
        try:
            answer = await request
        except Failure as failure:
            if failure.sent:
                self._usage.append(Usage())
            raise
        self._usage.append(answer.usage or Usage())
        self.messages.append(
            wire_message(Message.of("assistant", answer.text, answer.calls, answer.reasoning))
        )
        self._waiting.extend(answer.calls)
        return answer

    def can_match(self) -> bool:
        """Whether each waiting call has an id that no other of its batch has."""
        return len({call.id for call in self._waiting} - {""}) == len(self._waiting)

    def answer(self, outcome: Outcome, result: str) -> None:
        """Answer the first call that waits."""
        call = self._waiting.popleft()
        self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        self.calls.append(
            CallRecord(id=call.id, name=call.name, arguments=call.arguments, outcome=outcome, result=result)
        )

    def decline_the_rest(self) -> None:
        """Leave a history that can be sent again."""
        if self.can_match():
            while self._waiting:
                self.answer("not_run", "Not run: the loop stopped first.")

    def result(self, text: str) -> LoopResult:
        return LoopResult(
            text=text,
            calls=tuple(self.calls),
            messages=tuple(self.messages),
            requests=self.requests,
            input_tokens=_total([usage.input_tokens for usage in self._usage]),
            output_tokens=_total([usage.output_tokens for usage in self._usage]),
        )


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(count or 0 for count in counts)
