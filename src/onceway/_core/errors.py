"""The two kinds of error: a stop, for a client; and a problem, for the person at the terminal."""


class Stop(Exception):
    """An error for a client: a stable code, what happened and was spent, and the way on.

    Clients decide by the words of a message whether to send again, so build them with `wording`.
    """

    def __init__(
        self,
        code: str,
        message: str,
        remedy: str = "",
        *,
        status: int = 400,
        attempt: str | None = None,
        param: str | None = None,
        retry_after: str | None = None,
    ) -> None:
        super().__init__(f"{message} {remedy}".rstrip())
        self.code = code
        self.status = status
        self.attempt = attempt
        self.param = param
        self.retry_after = retry_after

    @property
    def retryable(self) -> bool:
        """True only if nothing was generated, since something was busy or out of reach."""
        return self.status in (429, 503)


class Problem(Exception):
    """Something that the user can put right. A command prints it, without a traceback, and exits 1."""
