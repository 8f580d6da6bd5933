"""The events that `agy` writes after a prompt. No I/O."""

import re
from collections.abc import Iterator

from onceway._core.events import Event, Lost, Refused
from onceway._core.replies import Usage
from onceway._providers.gemini_cli.reader import Fields, Reader, number, table, word

# It makes a failed call again by itself, after a second or more. This is time for its last word only.
_AFTER_AN_ERROR = 0.5
_TO_EXIT = 5

# Its words may hold private text, so they are only sorted, and ours are shown in their place.
_NUMBERED = re.compile(r'(?:\bError |\bcode |"(?:error_)?code":\s*)([45]\d\d)\b')
_WORDED = {
    429: re.compile(r"RESOURCE_EXHAUSTED|quota (?:reached|exceeded|exhausted)|rate limit", re.IGNORECASE),
    401: re.compile(r"UNAUTHENTICATED|authentication (?:required|failed)|not (?:logged|signed) in", re.I),
    403: re.compile(r"PERMISSION_DENIED|not eligible|eligibility|(?:in your|user) (?:location|region)", re.I),
    404: re.compile(r"invalid model|unknown model|known model", re.IGNORECASE),
    504: re.compile(r"timed? ?out|deadline|connection|network|dial tcp|\bEOF\b|interrupted|cancel", re.I),
}
_MEANINGS = {
    401: "agy is not signed in: run `agy` once and sign in",
    403: "Google does not serve this account or region: run `agy` by hand to see its words",
    404: "agy does not know this model: `agy models` lists its slugs",
    429: "agy says that the account has used its allowance",
}


def status_in(words: str) -> int | None:
    """The HTTP status that an error's words give, or amount to."""
    if found := _NUMBERED.findall(words):
        return int(found[-1])
    return next((status for status, pattern in _WORDED.items() if pattern.search(words)), None)


def meaning(status: int | None) -> str:
    return _MEANINGS.get(status or 0, "agy failed: run `agy` by hand to see its words")


def error_of(result: Fields) -> str:
    error = result.get("error")
    code = number(error, "code") if isinstance(error, dict) else None
    return f"code {code}" if code else str(error or "")


class AgyReader(Reader):
    def __init__(self, slug: str, conversation: str | None, *, first: bool) -> None:
        super().__init__(slug)
        self._first = first
        self._usage: Fields = {}
        self._result: Fields | None = None
        self._erring = False
        self._conversations = {conversation} if conversation else set()

    def _take(self, fields: Fields) -> Iterator[Event]:
        kind = word(fields, "event")
        body = table(fields, kind)
        self._conversations |= {word(part, "conversation_id") for part in (fields, body)} - {""}
        if _uses_tool(body):
            self._stop_for_tool()
        elif self._result is not None:
            return
        elif kind == "result":
            self._result, self.grace = body, _TO_EXIT
        elif kind == "step_update":
            yield from self._step(body)

    def _step(self, step: Fields) -> Iterator[Event]:
        if step.get("step_type") == "error_message":
            self._erring, self.grace = True, _AFTER_AN_ERROR
        elif step.get("step_type") == "agent_response":
            self._usage = table(step, "usage") or self._usage
            if self._erring and word(step, "text_delta"):  # it was quicker than we, and this is a new reply
                self._erring, self.grace = False, None
                yield from self._answer.rewrite("")
            yield from self._answer.add(word(step, "text_delta"))

    def _conclude(self) -> Iterator[Event]:
        result = self._result
        if result is None and not self._erring:
            raise Lost("the program ended before the reply was whole")
        if len(self._conversations) > 1:
            raise Lost("the program answered in another conversation")
        if result is None or result.get("status") != "SUCCESS":
            yield from self._answer.add(word(result or {}, "response"))
            status = status_in(error_of(result or {})) or self._ending.status
            if status is None and word(result or {}, "status") == "ERROR" and not self._answer.text:
                yield Refused("upstream_failure", meaning(None))  # as a site's error in unknown words is
            else:
                yield self._failed(status, meaning(status))
        elif self._erring or self._ending.exit:
            yield from self._answer.withdrawn("error", "agy reported success, and a failure too")
        else:
            yield from self._answer.rewrite(word(result, "response") or self._answer.text)
            # The result's own figures are those of the whole conversation.
            usage = self._usage or (table(result, "usage") if self._first else {})
            yield self._answer.finished("stop", self._slug, _usage(usage))


def _uses_tool(body: Fields) -> bool:
    marks = ("tool_name", "tool_info", "subagent_info", "denied_actions")
    return body.get("step_type") in ("tool", "subagent") or any(body.get(mark) for mark in marks)


def _usage(fields: Fields) -> Usage | None:
    if not number(fields, "input_tokens"):
        return None
    return Usage(
        input_tokens=number(fields, "input_tokens"),
        output_tokens=number(fields, "output_tokens"),
        reasoning_tokens=number(fields, "thinking_tokens"),
    )
