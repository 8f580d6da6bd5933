"""Edit the config and `.env`: change what was asked for, and keep every comment and the layout."""

import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import filelock
import tomlkit
from dotenv.parser import parse_stream
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from onceway._app import config, kinds
from onceway._app.context import Context
from onceway._clients.edits import encoded
from onceway._core.errors import Problem
from onceway._system.files import read_text, write_private

Changes = Mapping[str, str | int | None]  # None removes the key
Table = MutableMapping[str, Any]
NewTable = Callable[[], Table]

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
        def change(document: Table, new_table: NewTable) -> None:
            _child(_child(document, "providers", new_table), name, new_table).update(settings)

        before = self.text.rstrip("\n") + "\n\n" if self.text.strip() else ""
        self._change(change, f"[providers.{name}]", before + tomlkit.dumps({"providers": {name: settings}}))

    def remove(self, name: str) -> None:
        def change(document: Table, _: NewTable) -> None:
            del document["providers"][name]

        self._change(change, f"[providers.{name}]", _without_table(self.text, name))

    def set_limits(self, name: str, changes: Changes) -> None:
        def change(document: Table, new_table: NewTable) -> None:
            settings = document["providers"][name]
            for key, value in changes.items():
                if value is not None:
                    _child(settings, "budget", new_table)[key] = value
                elif key in settings.get("budget", ()):
                    del settings["budget"][key]

        self._change(change, f"[providers.{name}.budget]")

    def _change(self, change: Callable[[Table, NewTable], None], place: str, *preferred: str) -> None:
        change(wanted := tomllib.loads(self.text), dict)
        for text in (*preferred, *_edited(self.text, change)):
            with suppress(tomllib.TOMLDecodeError):
                if _essence(tomllib.loads(text)) == _essence(wanted):
                    self.text = text
                    return
        raise Problem(
            f"{self._context.home.config} is laid out in a way that this command cannot edit, "
            f"so nothing was changed. Edit {place} yourself."
        )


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


def _edited(text: str, change: Callable[[Table, NewTable], None]) -> Iterator[str]:
    """A table with a header of its own would capture the dotted keys that follow it, so both are tried."""
    for new_table in (tomlkit.table, tomlkit.inline_table):
        with suppress(TOMLKitError, LookupError):
            change(document := tomlkit.parse(text), new_table)
            yield tomlkit.dumps(document)


def _child(parent: Table, key: str, new_table: NewTable) -> Table:
    if key not in parent:
        parent[key] = tomlkit.inline_table() if isinstance(parent, InlineTable) else new_table()
    child: Table = parent[key]
    return child


def _without_table(text: str, name: str) -> str:
    """tomlkit would drop the comments that follow the table, though they are mostly about the next one."""
    with suppress(LookupError):  # a table of dotted keys goes with the last of them
        # Read anew for each key, since tomlkit loses its way in a scattered table after a removal.
        while _remove_a_key((document := cast(Table, tomlkit.parse(text)))["providers"][name]):
            text = tomlkit.dumps(document)
    return "".join(line for line in text.splitlines(keepends=True) if not _opens(line, name))


def _remove_a_key(table: Table) -> bool:
    for key, value in table.items():
        if isinstance(value, InlineTable) or not isinstance(value, dict | AoT):
            del table[key]
            return True
        if any(map(_remove_a_key, value if isinstance(value, AoT) else [value])):
            return True
    return False


def _opens(line: str, name: str) -> bool:
    with suppress(tomllib.TOMLDecodeError):
        return line.lstrip().startswith("[") and name in tomllib.loads(line).get("providers", ())
    return False


def _essence(table: Table) -> Table:
    """Removing the last of a table's dotted keys removes the table too."""
    return {
        key: _essence(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if (key, value) not in (("budget", {}), ("providers", {}))
    }
