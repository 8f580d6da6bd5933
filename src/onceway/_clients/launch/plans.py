"""What a launch is asked for, and how the client is then started."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onceway._clients import changes, listing
from onceway._clients.agents import Choices
from onceway._clients.documents import Document, Key
from onceway._clients.edits import KEEP, SettingsFile
from onceway._clients.listing import Model
from onceway._core.errors import Problem


@dataclass(frozen=True, kw_only=True)
class Asked:
    choices: Choices
    default: Model
    arguments: Sequence[str]  # the user's own
    env: Mapping[str, str]
    folder: Path  # private, and removed when the client has ended
    admin_token_file: Path
    statusline: Sequence[str]  # the command

    def offers(self, model: object) -> bool:
        return listing.find(self.choices.models, model) is not None


class Menu:
    """A client's menu saves its choice in the user's settings, where one of ours would not work later."""

    def __init__(self, file: SettingsFile, ours: Mapping[Key, Callable[[Any], bool]]) -> None:
        self._file, self._ours = file, ours
        self._before = {key: file.get(key) for key in ours}

    def put_back(self) -> None:
        with suppress(Problem, OSError):  # a file that is broken by now is the user's to mend
            picked = {key: self._before[key] for key, ours in self._ours.items() if ours(self._file.get(key))}
            changes.write([self._file.assign(picked)])


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[Path, bytes] = field(default_factory=dict)
    menu: Menu | None = None


def laid_over(document: Document, wanted: Mapping[Key, Any]) -> str:
    """A further layer of settings can add and replace keys, but takes none away."""
    for key, value in wanted.items():
        if value is not None and value is not KEEP:
            document.set(key, value)
    return document.text()


def take_option(arguments: Sequence[str], name: str) -> tuple[list[str], list[str]]:
    """The values that are given for an option, and the other arguments."""
    values, others, words = [], [], iter(arguments)
    for word in words:
        if word == "--":
            others += [word, *words]
        elif word == name and (value := next(words, None)) is not None:
            values.append(value)
        elif word.startswith(f"{name}="):
            values.append(word.partition("=")[2])
        else:
            others.append(word)
    return values, others
