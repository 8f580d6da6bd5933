"""Anthropic's Messages, which Claude Code speaks."""

from onceway._wire.messages.errors import error
from onceway._wire.messages.read_request import read
from onceway._wire.protocol import Wire

WIRE = Wire("messages", "/v1/messages", read, error)
