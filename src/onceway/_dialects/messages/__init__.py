"""Anthropic's Messages, which Claude Code speaks."""

from onceway._dialects.messages.errors import error
from onceway._dialects.messages.request import read
from onceway._dialects.protocol import Dialect

DIALECT = Dialect("messages", "/v1/messages", read, error)
