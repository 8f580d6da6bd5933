"""OpenAI's Responses, which Codex speaks. It is stateless here: each request holds its whole history."""

from onceway._wire.chat.write_reply import error
from onceway._wire.protocol import Wire
from onceway._wire.responses.read_request import read

WIRE = Wire("responses", "/v1/responses", read, error)
