"""OpenAI's Responses, which Codex speaks. It is stateless here: each request holds its whole history."""

from onceway._dialects.chat.response import error
from onceway._dialects.protocol import Dialect
from onceway._dialects.responses.request import read

DIALECT = Dialect("responses", "/v1/responses", read, error)
