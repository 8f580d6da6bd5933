"""The log. It holds ids, states and codes: never a prompt, a reply, a credential or a provider's words."""

import logging
import traceback

from onceway._store.attempts import Attempt

log = logging.getLogger("onceway")


def log_attempt(attempt: Attempt, status: int | None = None) -> None:
    words = (attempt.id, attempt.provider, attempt.purpose, attempt.state, attempt.code, status)
    log.info("%s", " ".join([str(word) for word in words if word]))


def log_fault(doing: str, error: BaseException) -> None:
    """An error's own message may quote anything, so only its type and its place are logged."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = ", ".join(f"{frame.name} (line {frame.lineno})" for frame in frames)
    log.error("%s while %s, in %s", type(error).__name__, doing, places)
