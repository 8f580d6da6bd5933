"""The two kinds of error: a stop, for a client; and a problem, for the person at the terminal."""

from onceway._core import remedies
from onceway._core.remedies import Action, Spent

_NOTHING = Spent()


class Stop(Exception):
    """An error for a client: a stable code, what happened and was spent, and the way on.

    `advice` is what only a person can do, in words. Clients decide by the words of a message whether to
    send again, so build them with `wording`.
    """

    def __init__(
        self,
        code: str,
        message: str,
        advice: str = "",
        *,
        spent: Spent = _NOTHING,
        remedy: tuple[Action, ...] = (),
        status: int = 400,
        attempt: str | None = None,
        param: str | None = None,
        retry_after: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.advice = code, message, advice
        self.spent, self.remedy = spent, remedy
        self.status, self.attempt, self.param, self.retry_after = status, attempt, param, retry_after

    @property
    def retryable(self) -> bool:
        """Whether the client is asked to send it again. In a stream, that is the ask-again ending."""
        return self.status in (429, 503)

    @property
    def told(self) -> str:
        """All but the command, for whoever shows the remedy in a form of their own."""
        return f"{self.message} {self.advice}".rstrip()

    def __str__(self) -> str:
        return f"{self.told} {remedies.command(self.remedy, self.attempt)}".rstrip()


class Problem(Exception):
    """Something that the user can put right. A command prints it, without a traceback, and exits 1."""
