"""What a check of `doctor` can say."""

from typing import Literal

from msgspec import Struct

TRY_AGAIN = "Put that right, and run `onceway doctor` again."  # for an error that has its own remedy


class Finding(Struct, frozen=True):
    check: str
    status: Literal["ok", "warning", "problem"]  # only a problem makes the exit status non-zero
    message: str
    remedy: str | None = None


def fine(check: str, message: str) -> Finding:
    return Finding(check, "ok", message)


def warning(check: str, message: str, remedy: str) -> Finding:
    return Finding(check, "warning", message, remedy)


def problem(check: str, message: str, remedy: str) -> Finding:
    return Finding(check, "problem", message, remedy)
