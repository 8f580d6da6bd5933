"""What a page's own request asked for, which tells whether its reply is the one that the bridge is owed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from onceway._core import keys
from onceway._core.shapes import at, parsed, word

_FRAME_HEAD = 5


@dataclass(frozen=True)
class Asked:
    texts: tuple[str, ...] | None  # one of them is the prompt. None: only the reply will say
    chat: str | None = None
    message: str | None = None  # the id that the page gave the prompt
    search: bool = False  # the page's own switch for it was on


class Opening(Struct, frozen=True, kw_only=True):
    """All that a parser needs besides the reply's bytes. It is the first line of the evidence."""

    gist: str
    exact: str  # the digest of the prompt as the page sent it, or "" if the request did not hold it
    chat: str | None
    message: str | None
    status: int
    headers: dict[str, str]
    search: bool = False


def gist(text: str) -> str:
    """The same for a prompt and for what an editor makes of it, which may space it differently."""
    return keys.digest_of("".join(text.split()))


def text_in(content: Any) -> str:
    """Of a message that is text, or a list of parts."""
    parts = [at(part, "text") for part in content] if isinstance(content, list) else [content]
    return "".join(part for part in parts if isinstance(part, str))


def in_messages(path: str, body: bytes) -> Asked:
    request = parsed(body)
    said = [each for each in _listed(at(request, "messages")) if at(each, "role") == "user"]
    switches = [at(each, "feature_config", "auto_search") for each in said[-1:]]  # Qwen's, then GLM's
    switches += [at(request, "features", name) for name in ("web_search", "auto_web_search")]
    texts = tuple(text_in(each.get("content")) for each in said[-1:])
    return Asked(texts, word(at(request, "chat_id")), search=True in switches)


def of_kimi(path: str, body: bytes) -> Asked:
    request = parsed(body[_FRAME_HEAD:])
    texts = [text_in(at(block, "text", "content")) for block in _listed(at(request, "message", "blocks"))]
    search = any(at(tool, "type") == "TOOL_TYPE_SEARCH" for tool in _listed(at(request, "tools")))
    return Asked(
        ("".join(texts),), word(at(request, "chat_id")) or word(at(request, "chatId")), search=search
    )


def of_grok(path: str, body: bytes) -> Asked:
    """Where a socket's frames keep the prompt is not known, so any text in them may be it."""
    if path.startswith("/ws/"):
        return Asked(tuple(_texts([parsed(line) for line in body.splitlines()])))
    chat = path.split("/")[-2] if path.endswith("/responses") else None
    return Asked((text_in(at(parsed(body), "message")),), chat)


def of_mistral(path: str, body: bytes) -> Asked:
    """A chat's first prompt may have gone with the call that made the chat."""
    request = parsed(body)
    text = text_in(at(request, "messageInput"))
    return Asked((text,) if text else None, word(at(request, "chatId")), word(at(request, "messageId")))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _texts(values: list[Any]) -> Iterator[str]:
    while values:
        match values.pop():
            case str(text):
                yield text
            case dict(inner):
                values.extend(inner.values())
            case list(inner):
                values.extend(inner)
