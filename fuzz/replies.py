"""The SSE reader and the reply readers: one result however the bytes are split, and no error but Lost."""

from fuzz import inputs
from onceway._core import jsonio
from onceway._core.events import Finished, Lost
from onceway._core.messages import Text
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected
from onceway._wire.known import BY_NAME
from onceway._wire.sse import EventReader

SEEDS = inputs.seeds("replies")


def events(chunks):
    reader = EventReader()
    return [event for chunk in chunks for event in reader.feed(chunk)] + reader.close()


def outcome(chunks, name):
    """The name is a wire's, or else tells how a Chat reply ends."""
    builder, dropped = BY_NAME.get(name, BY_NAME["chat"]).api.reply_builder, name == "dropped"
    reader, found = BodyReader(builder(Expected(tools=["read"], secrets=["a-secret-key"]))), []
    try:
        for chunk in chunks:
            if not reader.done:
                found += reader.feed(chunk)
        *_, last = found = found + reader.close(dropped=dropped)
    except Lost as lost:
        return str(lost)
    if isinstance(last, Finished):
        assert "".join(each.text for each in found if isinstance(each, Text)) == last.raw.text
    jsonio.dumps(last)
    return last


def check(data):
    name, body = inputs.parted(data)
    assert events([body]) == events(inputs.pieces(body))
    whole, split = (outcome(chunks, name) for chunks in ([body], inputs.pieces(body)))
    assert whole == split, (whole, split)
    return isinstance(whole, Finished)
