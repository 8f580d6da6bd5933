"""Hard limits. Past one, the answer is a quick refusal; below it, time and memory are linear."""

KIB = 1024
MIB = 1024 * KIB

REQUEST_BYTES = 32 * MIB
"""A request's body, once unpacked. A larger one gets `request_too_large`."""
LARGE_BYTES = 4 * MIB
"""A larger request takes turns with others like it, and no cache remembers it."""
NESTING = 128
"""Levels of nesting in JSON."""
TOOLS = 512
"""Tools in a request, after flattening."""
MESSAGES = 20_000
"""Messages in a request."""
REPLY_BYTES = 8 * MIB
"""A reply's text, reasoning and calls together."""
IN_FLIGHT = 4096
"""Requests in flight. The next gets `bridge_full`."""

EVIDENCE_BYTES = 8 * MIB
"""The evidence of one failed attempt. More is cut off, and marked so."""
EVIDENCE_TOTAL_BYTES = 64 * MIB
"""All evidence. At this size capture stops, and `status` says so."""

# Seconds. Text that comes faster than a screen can show it is gathered, since a wake costs more than a token.
FRAME = 1 / 60
