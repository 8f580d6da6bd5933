"""The log. It holds ids, states and codes: never a prompt, a reply, a credential or a provider's words."""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from onceway._core.states import Purpose
from onceway._core.wording import printable
from onceway._engine.next_attempt import Decision, End, Further
from onceway._store.attempts import Attempt

log = logging.getLogger("onceway")


def log_attempt(attempt: Attempt, status: int | None = None, following: Decision | None = None) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    took = None
    if attempt.sent_at is not None and attempt.ended_at is not None:
        took = round(attempt.ended_at - attempt.sent_at, 3)
    model, recovery = attempt.logged_model, _recovery(following)
    fields = {
        "attempt": attempt.id,
        "provider": attempt.provider,
        "model": model,
        "purpose": attempt.purpose,
        "state": attempt.state,
        "code": attempt.code,
        "status": status,
        "seconds": took,
        "recovery": recovery,
    }
    remarks = (attempt.code, f"HTTP {status}" if status else None, None if took is None else f"{took:.1f} s")
    outcome = ", ".join(filter(None, (attempt.state, *remarks)))
    outcome += f"; {recovery}" if recovery else ""
    target = attempt.target if model else attempt.provider
    line = f"{attempt.id} {target} {attempt.purpose}: {outcome}"
    # As `log.info`, without its search for the caller.
    log.handle(log.makeRecord(log.name, logging.INFO, "", 0, line, (), None, extra={"fields": fields}))


def _recovery(following: Decision | None) -> str | None:
    match following:
        case Further(purpose=Purpose.FALLBACK, target=target, wait=wait):
            return f"fallback to {target}" + (f" in {wait:.1f} s" if wait else "")
        case Further(purpose=purpose, wait=wait):
            return f"{purpose} in {wait:.1f} s" if wait else f"{purpose} follows"
        case End.ASK_AGAIN:
            return "the client is asked to send it again"
    return None


def log_fault(doing: str, error: BaseException) -> None:
    log.error("%s", placed(error, f" while {doing}"))


@contextmanager
def written(form: Literal["text", "json"], level: str) -> Iterator[None]:
    """To standard error, together with the warnings of libraries."""
    handler, before = logging.StreamHandler(), log.level
    handler.setFormatter(_Json() if form == "json" else _Text())
    log.setLevel(level.upper())
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        log.setLevel(before)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return f"{_local_time(int(record.created))} {level}{printable(_message(record))}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": _message(record)}
        return json.dumps(entry | getattr(record, "fields", {}))


@lru_cache(maxsize=1)
def _local_time(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC).astimezone():%Y-%m-%d %H:%M:%S}"


def _message(record: logging.LogRecord) -> str:
    """A library that logs an error, as asyncio does for a failed task, quotes it in its own message too."""
    error = record.exc_info[1] if record.exc_info else None
    return placed(error, f" reported by {record.name}") if error else record.getMessage()


def placed(error: BaseException, circumstance: str = "") -> str:
    """An error's own message may quote anything, so only its type and its place are logged."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = ", ".join(f"{frame.name} (line {frame.lineno})" for frame in frames)
    return f"{type(error).__name__}{circumstance}" + (f", in {places}" if places else "")
