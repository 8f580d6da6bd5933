"""OpenAI's Chat Completions."""

from onceway._wire import quirks
from onceway._wire.chat import extras
from onceway._wire.chat.read_reply import ChatReply
from onceway._wire.chat.read_request import read
from onceway._wire.chat.write_reply import error
from onceway._wire.chat.write_request import ChatRequests
from onceway._wire.protocol import Api, Wire, bearer

API = Api(
    quirks=quirks.Quirks(
        lacks=frozenset({quirks.CUSTOM_TOOLS, quirks.FLAT_TOOLS}),
        attachments=frozenset({"image", "audio", "file"}),
    ),
    request_writer=ChatRequests,
    reply_builder=ChatReply,
    credentials=bearer,
    models_path="/models",
    checks_schemas=False,
    issued_keys=extras.ISSUED,
)
WIRE = Wire(extras.WIRE, "/v1/chat/completions", "messages", read, error, API)
