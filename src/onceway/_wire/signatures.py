"""What a provider signed goes back to it, and to no other."""

from collections.abc import Collection, Iterable

from msgspec import structs

from onceway._core.messages import BRIDGE, Message, Native, Opaque, Part, Reasoning

_END = 64  # characters of a signature that tell it from every other
_ID = " (an id)"


def ends(*signatures: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each[-_END:] for each in signatures if each and isinstance(each, str)))


def of_id(id: object) -> str | None:
    """An id tells who issued a part, as a signature does, but nobody needs it back."""
    return id + _ID if id and isinstance(id, str) else None


def is_needed_back(native: Native) -> bool:
    return not all(each.endswith(_ID) for each in native.signatures)


def usable(part: Part, wire: str, *, forwarded: bool) -> Native | None:
    """The part as this wire spelt it, if that came from the journal, or with a request that is forwarded."""
    native = part.native
    if native is None or native.wire != wire or native.issuer == BRIDGE:
        return None
    return native if forwarded or native.issuer else None


def natives(parts: Iterable[Part]) -> list[Native]:
    return [part.native for part in parts if part.native is not None]


def disowned(message: Message, foreign: Collection[Native], issued_keys: Collection[str]) -> Message:
    """The message without what only the issuer of these natives takes. Itself, if it has none of that."""
    parts: list[Part] = []
    for part in message.parts:
        if (native := part.native) is None or not any(native is each for each in foreign):
            parts.append(part)
        elif type(part) is Opaque:
            parts += () if native.signatures else (part,)
        elif type(part) is not Reasoning:
            data = {key: value for key, value in native.data.items() if key not in issued_keys}
            same = len(data) == len(native.data)
            parts.append(part if same else structs.replace(part, native=Native(native.wire, data)))
    return message if tuple(parts) == message.parts else structs.replace(message, parts=tuple(parts))
