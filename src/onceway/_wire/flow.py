"""Text that arrives in pieces, which a JavaScript server may have cut between two surrogates."""

from collections.abc import Iterable


def rejoin(pieces: Iterable[str]) -> str:
    """Each pair of surrogates becomes its character again. A lone one stays as it is."""
    text = "".join(pieces)
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


class Flow:
    """Append to `fresh`, and `take` what has gathered."""

    def __init__(self) -> None:
        self.fresh: list[str] = []
        self.held: list[str] = []  # what follows, and is never taken
        self.size = 0  # of what was taken or is held
        self._taken: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.fresh or self._taken or self.held)

    def take(self, *, last: bool = False) -> str:
        """What is new. The first half of a pair waits for the second, unless nothing more will come."""
        if not self.fresh:
            return ""
        text = rejoin(self.fresh)
        self.fresh.clear()
        if not last and "\ud800" <= text[-1] <= "\udbff":
            self.fresh.append(text[-1])
            text = text[:-1]
        self._taken.append(text)
        self.size += utf8_size(text)
        return text

    def whole(self) -> str:
        return "".join(self._taken) + rejoin(self.fresh + self.held)
