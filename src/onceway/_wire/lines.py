"""JSON Lines, from bytes that may be split anywhere. No I/O."""


class LineReader:
    """As `EventReader`, and each line is an event without a name."""

    def __init__(self) -> None:
        self._begun = bytearray()

    def feed(self, chunk: bytes) -> list[tuple[bytes, bytes]]:
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._begun += rest
            return []
        lines, self._begun = (bytes(self._begun) + whole).split(b"\n"), bytearray(rest)
        return [(b"", line) for line in lines]

    def close(self) -> list[tuple[bytes, bytes]]:
        return self.feed(b"\n")
