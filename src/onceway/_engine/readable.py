"""A request's history as one target can take it."""

from onceway._core.messages import Attachment, Message, Request, Text
from onceway._engine.routed import RoutedRequest, Target


def readable(routed: RoutedRequest, target: Target, *, images: bool) -> tuple[tuple[Message, ...], list[str]]:
    """With a note on each thing that the model does not get."""
    request = routed.request
    notes = [f"ignored `{name}`" for name in request.options.terms if not target.provider.backend.takes(name)]
    notes = [*_on_reading(request, target), *notes, *routed.toolset.catalogue.notes]
    if images or not routed.history.has_attachments:
        return request.messages, notes
    kinds = [part.kind for message in request.messages for part in message.attachments]
    notes += [f"put a placeholder for each {kind} ({kinds.count(kind)})" for kind in sorted(set(kinds))]
    return tuple([message.with_attachments(_placeholder) for message in request.messages]), notes


def _on_reading(request: Request, target: Target) -> tuple[str, ...]:
    original, wires = request.original, target.provider.adapter.profile.wires
    as_written = original and target.forwards(request) and not wires[original.wire].plain_messages
    return original.notes if original and as_written else request.notes


def _placeholder(attachment: Attachment) -> Text:
    return Text(f"[{attachment.kind} omitted: this model takes only text]")
