"""What a loop gives back, and how it and its tools say no. The classes are public."""

from dataclasses import dataclass
from typing import Any, Literal

Outcome = Literal["ok", "denied", "bad_arguments", "failed", "not_run"]


@dataclass(frozen=True, kw_only=True)
class CallRecord:
    """One call that the model made, and the result that answers it."""

    id: str
    name: str
    arguments: str  # JSON text, as the model wrote it
    outcome: Outcome
    result: str


@dataclass(frozen=True, kw_only=True)
class LoopResult:
    """What happened. `text` is only what the model says; `calls` is what was done."""

    text: str
    calls: tuple[CallRecord, ...]
    messages: tuple[dict[str, Any], ...]  # the whole history, in the form of Chat Completions
    requests: int
    input_tokens: int | None  # None if any request's count is unknown
    output_tokens: int | None


class Denied(Exception):
    """Raise this in a tool to refuse a call. The model gets the message as the result, and may go on."""


class LoopError(Exception):
    """The loop stopped before the model's final answer. `result` holds what happened until then."""

    def __init__(self, code: str, message: str, result: LoopResult) -> None:
        super().__init__(code, message, result)
        self.code = code
        self.result = result

    def __str__(self) -> str:
        return str(self.args[1])
