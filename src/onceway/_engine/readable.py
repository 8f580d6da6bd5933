"""A request's history as one target can take it."""

from msgspec import structs

from onceway._core.messages import Attachment, Message
from onceway._engine.routed import RoutedRequest, Target


def readable(routed: RoutedRequest, target: Target, *, images: bool) -> tuple[tuple[Message, ...], list[str]]:
    """With a note on each thing that the model does not get."""
    request = routed.request
    notes = [f"ignored `{name}`" for name in request.options if not target.provider.backend.takes(name)]
    notes += routed.toolset.catalogue.notes
    if images:
        return request.messages, [*request.notes, *notes]
    kinds = [
        part.kind for message in request.messages for part in message.parts if isinstance(part, Attachment)
    ]
    notes += [f"put a placeholder for each {kind} ({kinds.count(kind)})" for kind in sorted(set(kinds))]
    messages = tuple(map(_with_placeholders, request.messages)) if kinds else request.messages
    return messages, [*request.notes, *notes]


def _with_placeholders(message: Message) -> Message:
    parts = [
        part if isinstance(part, str) else f"[{part.kind} omitted: this model takes only text]"
        for part in message.parts
    ]
    return structs.replace(message, parts=tuple(parts))
