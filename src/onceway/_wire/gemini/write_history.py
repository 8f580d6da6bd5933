"""A history as Gemini's `contents`. A reply's own parts go back as they came, each with its signature."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from onceway._core import jsonio
from onceway._core.messages import Attachment, Call, Message, Part, Result, Text
from onceway._core.shapes import parsed
from onceway._wire import attachments, signatures
from onceway._wire.fields import Json
from onceway._wire.gemini.contents import media_type_of
from onceway._wire.gemini.names import UNSIGNED, WIRE, camel

NOTHING = {"text": "(no content)"}  # an empty content is refused


class History:
    def __init__(self, messages: Sequence[Message], *, forwarded: bool) -> None:
        self._messages, self._forwarded = messages, forwarded
        self.notes: set[str] = set()

    def contents(self, start: int, end: int) -> list[Json]:
        """For the messages from one place to another. All the results of a batch must be in one."""
        contents: list[Json] = []
        for role, places in groupby(range(start, end), lambda at: self._messages[at].role):
            run = list(places)
            messages = self._messages[run[0] : run[-1] + 1]
            if role == "tool":
                contents.append(
                    {"role": "user", "parts": self._results(messages, self._batch_before(run[0]))}
                )
            elif role != "assistant":
                contents += [{"role": "user", "parts": self.parts(e.parts) or [NOTHING]} for e in messages]
            elif parts := self.parts([part for message in messages for part in message.parts]):
                contents.append({"role": "model", "parts": self._signed(parts)})
        return contents

    def parts(self, parts: Sequence[Part]) -> list[Json]:
        return [written for part in parts for written in self._part(part)]

    def _part(self, part: Part) -> Iterator[Json]:
        given = self._given(part)
        match part:
            case Call(name=name, arguments=arguments):
                args = jsonio.raw(arguments) if isinstance(parsed(arguments), dict) else {}
                yield given | {"functionCall": given.get("functionCall", {}) | {"name": name, "args": args}}
            case _ if given:
                yield given
            case Text(text=text) if text:
                yield {"text": text}
            case Attachment():
                yield self._attachment(part)

    def _given(self, part: Part) -> Json:
        native = signatures.usable(part, WIRE, forwarded=self._forwarded)
        return camel(native.data) if native else {}

    def _signed(self, parts: list[Json]) -> list[Json]:
        first = next((part for part in parts if "functionCall" in part), None)
        if first and not first.get("thoughtSignature"):
            first["thoughtSignature"] = UNSIGNED
            self.notes.add("gave Google's stand-in for a signature to the calls that have none of its own")
        return parts

    def _batch_before(self, at: int) -> Sequence[Call]:
        earlier = (self._messages[each] for each in range(at - 1, -1, -1))
        return next((message.calls for message in earlier if message.role == "assistant"), ())

    def _results(self, messages: Sequence[Message], batch: Sequence[Call]) -> list[Json]:
        """In the order of their calls, since without ids only that tells them apart."""
        waiting: dict[str, list[Result]] = {}
        for message in reversed(messages):
            if type(result := message.parts[0]) is Result:
                waiting.setdefault(result.call, []).append(result)
        pairs = [(call, waiting[call.id].pop()) for call in batch if waiting.get(call.id)]
        attached = [part for _, result in pairs for part in result.content if type(part) is Attachment]
        return [*(self._result(call, result) for call, result in pairs), *self.parts(attached)]

    def _result(self, call: Call, result: Result) -> Json:
        """It has an id if its call has."""
        given, id = self._given(result), self._given(call).get("functionCall", {}).get("id")
        text = Message("tool", (result,)).text
        answer = given.get("functionResponse") or {"response": {"error" if result.failed else "output": text}}
        rest = {key: value for key, value in answer.items() if key not in ("id", "name")}
        return given | {"functionResponse": {**({"id": id} if id else {}), "name": call.name, **rest}}

    def _attachment(self, attachment: Attachment) -> Json:
        source = attachments.source(attachment)
        if source.data:
            return {"inlineData": {"mimeType": source.media_type, "data": source.data}}
        if not source.url:
            self.notes.add("put a placeholder for each file that only another provider has")
            return {"text": f"[{attachment.kind} omitted: only another provider has it]"}
        usual = "image/jpeg" if attachment.kind == "image" else "application/pdf"
        return {"fileData": {"mimeType": media_type_of(source.url) or usual, "fileUri": source.url}}
