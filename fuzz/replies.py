"""The SSE reader and the Chat reply reader: one result however the bytes are split, and no error but Lost."""

from fuzz import inputs
from onceway._core import jsonio
from onceway._core.events import Finished, Lost
from onceway._core.messages import Text
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected
from onceway._wire.chat.read_reply import ChatReply
from onceway._wire.sse import EventReader

SEEDS = inputs.seeds("replies")


def events(chunks):
    reader = EventReader()
    return [event for chunk in chunks for event in reader.feed(chunk)] + reader.close()


def outcome(chunks, dropped):
    reader, found = BodyReader(ChatReply(Expected(tools=["read"], secrets=["a-secret-key"]))), []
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
    whole, split = (outcome(chunks, name == "dropped") for chunks in ([body], inputs.pieces(body)))
    assert whole == split, (whole, split)
    return isinstance(whole, Finished)
