"""Hard limits. Past one, the answer is a quick refusal; below it, time and memory are linear."""

KIB = 1024
MIB = 1024 * KIB

REQUEST_BYTES = 32 * MIB
LARGE_BYTES = 4 * MIB  # a larger request takes turns, and no cache remembers it
NESTING = 128
TOOLS = 512
MESSAGES = 20_000
REPLY_BYTES = 8 * MIB
IN_FLIGHT = 4096

EVIDENCE_BYTES = 8 * MIB
EVIDENCE_TOTAL_BYTES = 64 * MIB
