"""Anthropic's Messages, which Claude Code speaks."""

from onceway._wire.messages import names
from onceway._wire.messages.errors import error
from onceway._wire.messages.read_reply import MessagesReply
from onceway._wire.messages.read_request import read
from onceway._wire.messages.write_request import MessagesRequests, to_count
from onceway._wire.protocol import Api, Headers, Wire
from onceway._wire.quirks import Quirks


def _credentials(key: str) -> Headers:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


API = Api(
    quirks=Quirks(
        call_ids=r"[A-Za-z0-9_-]{1,64}",
        tool_names=r"[A-Za-z0-9_-]{1,128}",
        cache_marks=True,
        attachments=frozenset({"image", "file", "file by address"}),
    ),
    request_writer=MessagesRequests,
    reply_builder=MessagesReply,
    credentials=_credentials,
    models_path="/v1/models",
    to_count=to_count,
    issued_keys=frozenset({"citations"}),
    signs_reasoning=True,
    binds_history=True,
)
WIRE = Wire(names.WIRE, "/v1/messages", "messages", read, error, API)
