"""The messages that `gemini` writes after a prompt, in the Agent Client Protocol. No I/O."""

import re
from collections.abc import Iterator

from onceway._core.events import CUT_SHORT, Event, Lost, Refused
from onceway._core.replies import Usage
from onceway._providers.gemini_cli.reader import Fields, Reader, number, table, word

PROMPT_ID = 3
CUT = "cut"  # as a finish: the API's stream stopped without one
SIGNED_OUT = "gemini is not signed in: run `gemini` once and sign in."

_TO_EXIT = 15  # it writes down how the reply ended only as it leaves
_FULL = "conversation_context_exceeded"
# The API gives both of these as a 400.
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)")
_OVERFLOW = re.compile(r"input token count.{0,40}exceeds")


class AcpReader(Reader):
    def __init__(self, slug: str) -> None:
        super().__init__(slug)
        self._response: Fields | None = None
        self._counted = False

    def _take(self, fields: Fields) -> Iterator[Event]:
        if self._response is not None:
            return
        if "method" not in fields:
            if fields.get("id") == PROMPT_ID:
                self._response, self.grace = fields, _TO_EXIT
        elif "id" in fields:  # it asks something of us, which only a tool does
            self._stop_for_tool()
        else:
            yield from self._update(table(table(fields, "params"), "update"))

    def _update(self, update: Fields) -> Iterator[Event]:
        kind, text = word(update, "sessionUpdate"), word(table(update, "content"), "text")
        if kind.startswith("tool_call"):
            self._stop_for_tool()
        elif table(update, "_meta").get("retry"):  # an administrator's settings outrank ours
            raise Lost("the program began the reply a second time")
        elif kind == "agent_message_chunk":
            yield from self._answer.add(text)
        elif kind == "agent_thought_chunk":
            yield from self._answer.add(f"{text}\n\n", reasoning=True)
        elif kind == "usage_update":
            self._counted = True

    def _conclude(self) -> Iterator[Event]:
        if self._response is None:
            raise Lost("the program ended before the reply was whole")
        if error := table(self._response, "error"):
            yield self._refusal(number(error, "code"), words_of(error))
            return
        result = table(self._response, "result")
        match result.get("stopReason"):
            case "end_turn":
                yield from self._ended(result)
            case "max_turn_requests":  # the model called a tool, and there was no second turn to tell it off
                self._stop_for_tool()
                yield from self.close()
            case "max_tokens" if not self._answer.text:  # by its own estimate, before any request
                yield Refused(_FULL, "gemini says that the conversation is full")
            case _:
                raise Lost("the program gave up the reply")

    def _refusal(self, status: int | None, words: str) -> Refused:
        refusal = self._failed(status, words)
        if status == 401 or _BAD_KEY.search(words):
            return Refused("access_denied", f"{SIGNED_OUT} {words}", status)
        return Refused(_FULL, words, status) if _OVERFLOW.search(words) else refusal

    def _ended(self, result: Fields) -> Iterator[Event]:
        """It says `end_turn` however the API's stream ended. Only a stream with a finish is counted."""
        finish = self._ending.finish or ("stop" if self._counted else CUT)
        if finish == CUT:
            raise Lost(CUT_SHORT)
        if other := next((model for model in _models(result) if model != self._slug), None):
            yield from self._answer.of_other_model(other, self._slug)
        elif finish in ("stop", "length"):
            yield self._answer.finished(finish, self._slug, _usage(table(result, "usage")))
        else:
            yield from self._answer.withdrawn(finish, model=self._slug)


def words_of(error: Fields) -> str:
    return word(table(error, "data"), "details") or word(error, "message")


def _models(result: Fields) -> list[str]:
    used = table(table(result, "_meta"), "quota").get("model_usage")
    return [word(each, "model") for each in used if isinstance(each, dict)] if isinstance(used, list) else []


def _usage(fields: Fields) -> Usage | None:
    """It reports 0 for what it was not told, and counts thoughts apart from the output."""
    if not number(fields, "inputTokens"):
        return None
    output, thoughts = number(fields, "outputTokens"), number(fields, "thoughtTokens")
    return Usage(
        input_tokens=number(fields, "inputTokens"),
        cache_hit_tokens=number(fields, "cachedReadTokens"),
        output_tokens=(output or 0) + (thoughts or 0) or None,
        reasoning_tokens=thoughts,
    )
