"""What the set-ups of the clients have in common."""

import enum
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from onceway._clients import changes, listing
from onceway._clients.changes import Change
from onceway._clients.listing import Model
from onceway._core.errors import Problem
from onceway._system.files import expanded

PROVIDER = "onceway"
GROUP = "Local account bridge"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
PATIENCE_MS = 2 * 60 * 60 * 1000  # longer than an account's full queue takes
_MOST_OUTPUT = 32_000
_ADDRESS = re.compile(r"(https?://)(?:.*@)?([\w.:\[\]-]+)(?:(/v1)|[/?#].*)?")


class NotSetUp(enum.Enum):
    NOT_SET_UP = enum.auto()


NOT_SET_UP = NotSetUp.NOT_SET_UP


@dataclass(frozen=True, kw_only=True)
class Choices:
    """How a client is to be connected, by `setup` or by `launch`."""

    base_url: str
    token_file: Path
    models: Sequence[Model]
    chosen: Model | None = None  # on the command line
    configured: Model | None = None  # the config's default
    small: Model | None = None
    retries: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def usual(self) -> Model:
        return self.configured or self.models[0]

    def only(self, models: Sequence[Model]) -> Self:
        configured, small = (each if each in models else None for each in (self.configured, self.small))
        return replace(self, models=models, configured=configured, small=small)

    def spares_quota(self, default: Model | None) -> bool:
        """On an account, each title or retry would cost a chat. None: the default is another provider's."""
        return all(model.account for model in ([default] if default else self.models))

    def retries_on(self, default: Model | None) -> int | None:
        """None leaves the client's retries on."""
        return 0 if self.retries is None and self.spares_quota(default) else self.retries


@dataclass(frozen=True)
class SwitchedOff:
    """What a set-up has switched off, which only an account calls for."""

    model: Any  # the client's default
    things: Sequence[str]


def switched_off(model: Any, *, retries: bool, titles: bool = False) -> SwitchedOff | None:
    things = [name for name, off in {"retries": retries, "title requests": titles}.items() if off]
    return SwitchedOff(model, things) if things else None


Finding = str | SwitchedOff | NotSetUp | None  # a text says what is wrong and what to do; None: all is well


@dataclass(frozen=True)
class Plan:
    changes: list[Change]
    default: Model | None  # None: the user's default model, of another provider, stays
    warnings: Sequence[str] = ()


def folder(env: Mapping[str, str], variable: str, usual: str) -> Path:
    return named_path(env, variable) or Path(env.get("HOME") or Path.home(), usual)


def named_path(env: Mapping[str, str], variable: str) -> Path | None:
    named = env.get(variable, "").strip()
    return expanded(named).absolute() if named else None


def default_model(choices: Choices, current: Any, *, ours: bool) -> Model:
    """A default of ours is never swapped for another unasked."""
    if model := choices.chosen or listing.find(choices.models, current):
        return model
    if ours and current:
        raise Problem(
            f"The default model, {current}, is no longer on offer, so nothing was written. "
            f"Name another, as with --default-model {choices.usual.name}."
        )
    return choices.usual


def output(model: Model) -> int:
    return max(1, min(model.window // 8, _MOST_OUTPUT))


def printing(path: Path) -> list[str]:
    """A command that prints a file, so that a client's settings need not hold the token."""
    return ["findstr", ".", str(path)] if sys.platform == "win32" else ["cat", str(path)]


def exempt_hosts(variables: Mapping[str, Any]) -> list[str]:
    listed = ",".join(str(variables.get(name) or "") for name in ("NO_PROXY", "no_proxy"))
    return [host.strip() for host in listed.split(",") if host.strip()]


def no_proxy(*layers: Mapping[str, Any]) -> dict[str, str]:
    """The variables that keep loopback from a proxy, with the user's own exemptions."""
    hosts = dict.fromkeys([*(host for layer in layers for host in exempt_hosts(layer)), *LOOPBACK])
    return dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if "*" in hosts else ",".join(hosts))


def found(look: Callable[[], Finding]) -> Finding:
    """A file that cannot be read is a finding too."""
    try:
        return look()
    except Problem as problem:
        return str(problem).replace(" Nothing was written.", "")
    except OSError as error:
        return f"{error.filename} cannot be read: {error.strerror}."


def stale(client: str, has: tuple[Any, str | None], base_url: str | None, token: str) -> str | None:
    """`has` is the client's base URL, and the file that it reads the token from."""
    url, token_file = has
    if base_url is not None and url != base_url:
        return again(client, f"It is set up for {address(url)}, but the bridge is at {base_url}.")
    if token_file is None or (changes.read(Path(token_file)) or b"").strip() != token.encode():
        return again(client, "It does not have this bridge's API token.")
    return None


def address(url: Any) -> str:
    """A URL from a client's file, for a message. Any part of it but the host may hold a key."""
    found = _ADDRESS.fullmatch(str(url))
    return f"{found[1]}{found[2]}{found[3] or ''}" if found else "another address"


def again(client: str, fault: str) -> str:
    return f"{fault} Run `onceway setup {client}`."
