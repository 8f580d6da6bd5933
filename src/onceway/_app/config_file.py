"""Edit the config and `.env`: change what was asked for, and keep every comment and the layout."""

import io
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
from dotenv.parser import parse_stream

from onceway._app import config, kinds
from onceway._app.context import Context
from onceway._clients.documents import Unfit
from onceway._clients.edits import encoded
from onceway._clients.toml import Toml
from onceway._core.errors import Problem
from onceway._system.files import read_text, write_private

Changes = Mapping[str, str | int | None]  # None removes the key

_NO_SETTINGS = "# No setting differs from its default.\n"  # a running bridge takes an empty file for a mishap


class Draft:
    """The file's next text. Each change is checked to say exactly what was meant."""

    def __init__(self, context: Context, text: str) -> None:
        self.text, self._context = text, context

    @property
    def providers(self) -> dict[str, Any]:
        tables = tomllib.loads(self.text).get("providers")
        return tables if isinstance(tables, dict) else {}

    def loaded(self, env: Mapping[str, str] | None = None) -> config.Config:
        return config.parse(self.text, env or self._context.env, self._context.home.config)

    def name_automatic(self, *, but: str) -> list[str]:
        """A file that names one provider turns the automatic ones off, so it must name those too."""
        names = [] if self.providers else [name for name in kinds.automatic(self._context.env) if name != but]
        for name in names:
            self.add(name, {"kind": name})
        return names

    def add(self, name: str, settings: Mapping[str, object]) -> None:
        with self._changing(f"[providers.{name}]") as document:
            document.set(("providers", name), dict(settings))

    def remove(self, name: str) -> None:
        with self._changing(f"[providers.{name}]") as document:
            document.delete(("providers", name))

    def set_limits(self, name: str, changes: Changes) -> None:
        with self._changing(f"[providers.{name}.budget]") as document:
            for limit, value in changes.items():
                key = ("providers", name, "budget", limit)
                if value is not None:
                    document.set(key, value)
                elif document.get(key) is not None:
                    document.delete(key)

    @contextmanager
    def _changing(self, place: str) -> Iterator[Toml]:
        try:
            yield (document := Toml(self.text))
        except Unfit:
            raise Problem(
                f"{self._context.home.config} is laid out in a way that this command cannot edit, "
                f"so nothing was changed. Edit {place} yourself."
            ) from None
        self.text = document.text()


@contextmanager
def editing(context: Context) -> Iterator[Draft]:
    """The file is saved when the block ends, and only if it then loads."""
    path = context.home.config.resolve()  # a link to the file stays a link
    with filelock.FileLock(context.home.path / "config.lock", mode=0o600):
        saved = path.read_bytes() if path.exists() else b""
        draft = Draft(context, before := read_text(path) if saved else "")
        config.document(before, path)
        yield draft
        draft.loaded()
        if draft.text != before:
            write_private(path, encoded(draft.text if draft.text.strip() else _NO_SETTINGS, like=saved))


def save_limits(context: Context, provider: str, kind: str, changes: Changes) -> list[str]:
    """Returns the providers that had no table in the file, and now have one."""
    with editing(context) as draft:
        added = draft.name_automatic(but=provider)
        if provider not in draft.providers:
            # An account that only a variable turns on stays off without that variable.
            draft.add(provider, {"kind": kind, **({"enabled": False} if provider in kinds.SITES else {})})
            added.append(provider)
        draft.set_limits(provider, changes)
    return added


def save_variable(path: Path, name: str, value: str) -> None:
    """Set one variable of a .env file, and keep every other line. The file becomes private."""
    path = path.resolve()  # a link to the file stays a link
    saved = path.read_bytes() if path.exists() else b""
    entries = parse_stream(io.StringIO(read_text(path) if saved else ""))
    kept = "".join(entry.original.string for entry in entries if entry.key != name)
    line = f"{name}={value if re.fullmatch(r'[-+/=.:A-Za-z0-9_]+', value) else json.dumps(value)}\n"
    write_private(path, encoded(kept + "\n" * (kept[-1:] not in ("", "\n")) + line, like=saved))
