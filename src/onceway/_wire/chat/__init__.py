"""OpenAI's Chat Completions."""

from onceway._wire.chat import read_request, request_cache, write_reply
from onceway._wire.protocol import Wire

WIRE = Wire(read_request.WIRE, "/v1/chat/completions", request_cache.read, write_reply.error)
