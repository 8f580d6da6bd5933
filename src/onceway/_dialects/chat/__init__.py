"""OpenAI's Chat Completions."""

from onceway._dialects.chat import reader, request, response
from onceway._dialects.protocol import Dialect

DIALECT = Dialect(request.DIALECT, "/v1/chat/completions", reader.read, response.error)
