"""OpenAI's Responses, which Codex speaks."""

from onceway._wire.chat.write_reply import error
from onceway._wire.protocol import Api, Wire, bearer
from onceway._wire.quirks import Quirks
from onceway._wire.responses import names
from onceway._wire.responses.read_reply import ResponsesReply
from onceway._wire.responses.read_request import read, read_compaction
from onceway._wire.responses.write_request import ResponsesRequests

API = Api(
    quirks=Quirks(
        call_ids=r"(?s).{1,64}",
        tool_names=r"[A-Za-z0-9_-]{1,64}",
        attachments=frozenset({"image", "file", "file by address"}),
    ),
    request_writer=ResponsesRequests,
    reply_builder=ResponsesReply,
    credentials=bearer,
    models_path="/models",
    issued_keys=frozenset({"id"}),
    signs_reasoning=True,
)
WIRE = Wire(names.WIRE, "/v1/responses", "input", read, error, API)
COMPACTING = Wire(names.WIRE, WIRE.path + names.COMPACT, WIRE.history, read_compaction, error, API)
