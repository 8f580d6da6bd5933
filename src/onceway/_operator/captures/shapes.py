"""Keep a body's framing, names and types, and of its values only those that a list allows. No I/O.

The list has one-word types, roles, states and codes, counts, numbers below ten, models' names and the probe's
own prompt. Even those go if they look like an id or hold a known credential. Any other string becomes
`string-N`, the same for equal strings within a stage, and any other number 1.
"""

import re
import struct
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from onceway._core import jsonio, keys, limits

_CODES = r"(?:(?:biz|error|status)_)?code"  # another, such as an invitation's, may be the user's own
# The fields whose one-word values steer a parser.
_LABELS = re.compile(
    r"p|o|op|path|mask|type|object|event|kind|method|jsonrpc|action|role|phase|scope|channel|scenario|model"
    r"|algorithm|finish|session_update|message_tag|(?:.*_)?(?:status|reason|index)|model_type|step_type"
    f"|{_CODES}"
)
_NUMBERS = re.compile(
    f"{_CODES}|(?:.*_)?(?:status|index|tokens|count)|mute_until|num|event_offset|difficulty"
)
_IDENTITIES = re.compile(r"(?:.*_)?(?:id|uid|sub|token|email|mobile|phone|username|nickname)")
_DIGESTS = ("gist", "exact")  # a tab's, of the probe's own prompt
# GLM's edits count into its text, and markup ends its reasoning. So these keep their length and markup.
_COUNTED_TEXTS = ("delta_content", "edit_content")
_MARKUP = re.compile(r'(</?(?:details|summary|glm_block)\b|type="reasoning"|done="|(?:true|false)"|[>\n ])')
_DIGEST = re.compile(r"\d:[0-9a-f]{32}")
_WORD = re.compile(r"[A-Za-z_/$][\w./:$-]{0,95}|[0-9.]{1,5}", re.ASCII)
_ID_LIKE = re.compile(r"\d{6}|[0-9a-fA-F]{8}-|(?=[A-Za-z]*\d)[A-Za-z0-9]{16}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LINE = re.compile(rb"(data: ?|event: ?|\d{1,3}:)?(.*)", re.DOTALL)
_FRAME_HEAD = struct.Struct(">BI")  # Connect's
_FRAME = re.compile(r"frame ([02]): (.*)")
_SMALL = 10  # a number below this tells of nobody
_TELLING = 4  # nor does a shorter text

Piece = tuple[str, Any]  # what leads a line, and its JSON; or a whole line, and _NO_JSON
_NO_JSON = object()


class Shaper:
    """Equal strings get equal stand-ins, so that a parser can still match ids."""

    def __init__(self, secrets: Iterable[str], own: Collection[str] = (), prompt: str | None = None) -> None:
        """`own` are the bridge's own words, and `prompt` is the digest of its prompt. Both are kept."""
        self._private = {secret for secret in secrets if len(secret) >= _TELLING}
        self._own, self._prompt = own, prompt
        self._stand_ins: dict[str, str] = {}

    def learn(self, body: bytes) -> None:
        """Give it every body first: an id in one may stand anywhere in another."""
        values = [("", value) for _, value in self._pieces(body)]
        while values:
            key, value = values.pop()
            if isinstance(value, dict):
                values += value.items()
            elif isinstance(value, list):
                values += [(key, each) for each in value]
            elif isinstance(value, str | int) and _IDENTITIES.fullmatch(_snake(key)):
                self._private |= {text for text in [str(value)] if len(text) >= _TELLING} - {*self._own}

    def lines(self, body: bytes) -> list[str]:
        return [
            lead if value is _NO_JSON else lead + jsonio.dumps(self._value("", value)).decode()
            for lead, value in self._pieces(body)
        ]

    def path(self, path: str) -> str:
        return "/".join(step if step in ("", "-") else self.word(step) for step in path.split("/"))

    def word(self, text: str) -> str:
        return text if text in self._own or self.is_harmless(text) else self.stand_in(text)

    def is_harmless(self, text: str) -> bool:
        return bool(_WORD.fullmatch(text)) and not _ID_LIKE.search(text) and not self._tells(text)

    def stand_in(self, text: str) -> str:
        return self._stand_ins.setdefault(text, f"string-{len(self._stand_ins) + 1}")

    def _tells(self, text: str) -> bool:
        return any(private in text for private in self._private)

    def _value(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.word(name): self._value(_meant(name, value), each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._value(key, each) for each in value]
        if isinstance(value, str):
            return self._text(key, value)
        if value is None or abs(value) < _SMALL or (_NUMBERS.fullmatch(key) and not self._tells(str(value))):
            return value
        return type(value)(1)

    def _text(self, key: str, text: str) -> str:
        is_ours = not text or text in self._own or keys.digest_of(text) == self._prompt
        if is_ours or (key in _DIGESTS and _DIGEST.fullmatch(text)):
            return text
        if key in _COUNTED_TEXTS:
            return _blanked(text)
        return self.word(text) if _LABELS.fullmatch(key) else self.stand_in(text)

    def _pieces(self, body: bytes) -> Iterator[Piece]:
        if (whole := _json(body)) is not _NO_JSON:
            yield "", whole
            return
        if body.lstrip().startswith(b"<"):
            yield f"<{len(body)} bytes of markup>", _NO_JSON
            return
        at = 0
        while at < len(body):
            if body[at] in (0, 2) and at + _FRAME_HEAD.size <= len(body):
                flag, length = _FRAME_HEAD.unpack_from(body, at)
                start, at = at + _FRAME_HEAD.size, at + _FRAME_HEAD.size + length
                yield _piece(f"frame {flag}: ", body[start:at])
            else:
                end = body.find(b"\n", at) + 1 or len(body)
                yield self._line(body[at:end].rstrip(b"\r\n"))
                at = end

    def _line(self, line: bytes) -> Piece:
        if not line or line.startswith(b":"):
            return line[:1].decode(), _NO_JSON
        lead, rest = (part or b"" for part in _LINE.findall(line)[0])
        if lead.startswith(b"event"):
            return f"event: {self.word(rest.decode(errors='replace').strip())}", _NO_JSON
        return ("data: [DONE]", _NO_JSON) if rest == b"[DONE]" else _piece(lead.decode(), rest)


def body_of(lines: Iterable[str]) -> bytes:
    """What a parser can be fed."""
    body = b""
    for line in lines:
        if frame := _FRAME.fullmatch(line):
            body += _FRAME_HEAD.pack(int(frame[1]), len(payload := frame[2].encode())) + payload
        else:
            body += line.encode() + b"\n"
    return body


def _blanked(text: str) -> str:
    return "".join(
        part if place % 2 else "x" * (len(part.encode("utf-16-le", "surrogatepass")) // 2)
        for place, part in enumerate(_MARKUP.split(text))
    )


def _piece(lead: str, data: bytes) -> Piece:
    value = _json(data)
    return (f"{lead}({len(data)} bytes that are no JSON)" if value is _NO_JSON else lead), value


def _json(data: bytes) -> Any:
    try:
        value = jsonio.loads(data)
    except ValueError:
        return _NO_JSON
    return _NO_JSON if jsonio.deeper_than(value, limits.NESTING) else value


def _meant(name: str, fields: dict[str, Any]) -> str:
    """A patch's value is that of the field which its path names."""
    path = fields.get("p") or fields.get("path")
    return _snake(path.rpartition("/")[2] if name in ("v", "value") and isinstance(path, str) else name)


def _snake(name: str) -> str:
    return _HUMP.sub("_", name[-64:]).lower()
