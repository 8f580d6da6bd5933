"""What a probe finds."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct


class Stage(Struct, frozen=True):
    name: str
    status: Literal["ok", "failed", "skipped"]
    message: str  # it may quote the provider
    code: str | None = None


class Found(Struct, frozen=True):
    """By the stages that only read."""

    stages: Sequence[Stage]
    offered: Sequence[str] = ()  # the ids that a request can name; the first is the usual one
    listed: Sequence[str] | None = None  # as the provider itself names them


def ok(name: str, message: str) -> Stage:
    return Stage(name, "ok", message)


def failed(name: str, code: str, message: str) -> Stage:
    return Stage(name, "failed", message, code)


def skipped(name: str, message: str = "An earlier stage failed.") -> Stage:
    return Stage(name, "skipped", message)


def ending_in(failure: Stage, names: Sequence[str], *others: Stage) -> Found:
    """The stages `names`. Those that are not given could not be tried."""
    given = {stage.name: stage for stage in (*others, failure)}
    return Found([given.get(name) or skipped(name, f"The stage {failure.name} failed.") for name in names])
