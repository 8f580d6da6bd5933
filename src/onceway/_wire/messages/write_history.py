"""A history in the blocks of Messages. A reply's own go back as they came: signatures bind them."""

from collections.abc import Iterator, Sequence

from msgspec import Raw

from onceway._core import jsonio
from onceway._core.messages import Attachment, Call, Message, Part, Result, Text
from onceway._core.shapes import parsed, unbase64
from onceway._wire import attachments, signatures
from onceway._wire.fields import Json
from onceway._wire.messages.names import WIRE

_NOTHING = "(no content)"  # an empty message is refused


class History:
    def __init__(self, *, forwarded: bool) -> None:
        self._forwarded = forwarded
        self._ids: dict[str, str] = {}  # what the client knows each of the latest calls by

    def entry(self, message: Message) -> Json:
        """Call it for each message in turn."""
        blocks = self.blocks(message.parts)
        if not blocks and message.role != "assistant":
            blocks = [{"type": "text", "text": _NOTHING}]
        return {"role": "user" if message.role == "tool" else message.role, "content": blocks}

    def blocks(self, parts: Sequence[Part]) -> list[Json]:
        return [block for part in parts for block in self._block(part)]

    def _block(self, part: Part) -> Iterator[Json]:
        native = signatures.usable(part, WIRE, forwarded=self._forwarded)
        given = native.data if native else _cache_mark(part)
        match part:
            case Text(text=text):
                if text.strip():
                    yield {"type": "text", **given, "text": text}
            case Call(id=id, name=name, arguments=arguments):
                self._ids[id] = given.get("id", id)
                input = jsonio.raw(arguments) if isinstance(parsed(arguments), dict) else {}
                yield {"type": "tool_use", "id": id, "name": name, **given, "input": input}
            case _ if native:
                yield given
            case Result():
                yield self._result(part) | given
            case Attachment():
                yield _attachment(part) | given

    def _result(self, result: Result) -> Json:
        block: Json = {"type": "tool_result", "tool_use_id": self._ids.get(result.call, result.call)}
        if content := self.blocks(result.content):
            marks = [each["cache_control"] for each in content if "cache_control" in each]
            bare = [{name: each[name] for name in each if name != "cache_control"} for each in content]
            block |= {"content": bare} | ({"cache_control": marks[-1]} if marks else {})
        return block | ({"is_error": True} if result.failed else {})


def merged(entries: Sequence[Json]) -> list[Json]:
    """All the results of a batch must open one message."""
    result: list[Json] = []
    for entry in entries:
        if result and result[-1]["role"] == entry["role"]:
            result[-1]["content"] += entry["content"]
        elif entry["content"]:
            result.append(entry)
    return result


def with_results_together(entries: Sequence[Raw | Json]) -> list[Raw | Json]:
    """A result that was written anew joins those that the client wrote before it."""
    result: list[Raw | Json] = []
    for entry in entries:
        if result and isinstance(entry, dict) and _opens_with_a_result(entry):
            before = jsonio.loads(bytes(last)) if isinstance(last := result[-1], Raw) else last
            if _opens_with_a_result(before):
                result[-1] = {**before, "content": before["content"] + entry["content"]}
                continue
        result.append(entry)
    return result


def _opens_with_a_result(entry: Json) -> bool:
    match entry["content"]:
        case [{"type": "tool_result"}, *_]:
            return True
    return False


def _cache_mark(part: Part) -> Json:
    """Chat Completions has them too, for OpenRouter."""
    holder = part.part if type(part) is Attachment else part.native.data if part.native else {}
    return {"cache_control": holder["cache_control"]} if holder.get("cache_control") else {}


def _attachment(attachment: Attachment) -> Json:
    source = attachments.source(attachment)
    kind = "image" if attachments.kind_of(attachment) == "image" else "document"
    if source.media_type.startswith("text/"):
        text = unbase64(source.data).decode(errors="replace")
        return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}
    if source.data:
        return {
            "type": kind,
            "source": {"type": "base64", "media_type": source.media_type, "data": source.data},
        }
    where = {"type": "url", "url": source.url} if source.url else {"type": "file", "file_id": source.file_id}
    return {"type": kind, "source": where}
