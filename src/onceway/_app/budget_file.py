"""Change one provider's budget in the config file, and nothing else in it."""

import tomllib
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import filelock
import tomlkit
from tomlkit.items import InlineTable

from onceway._app import config, kinds
from onceway._app.context import Context
from onceway._clients.edits import encoded
from onceway._core.errors import Problem
from onceway._system.files import read_text, write_private

Changes = Mapping[str, str | int | None]  # None removes the key
Table = MutableMapping[str, Any]


def save(context: Context, provider: str, kind: str, changes: Changes) -> list[str]:
    """Returns the providers that had no table in the file, and now have one."""
    path = context.home.config.resolve()  # a link to the file stays a link
    with filelock.FileLock(context.home.path / "config.lock", mode=0o600):
        saved = path.read_bytes() if path.exists() else b""
        before = read_text(path) if saved else ""
        wanted = tomllib.loads(before)
        added = _new_tables(wanted, provider, kind, context.env)
        _apply(wanted, provider, added, changes, dict)
        # A table with a header of its own would capture the dotted keys that follow it.
        edits = (
            tomlkit.dumps(_apply(tomlkit.parse(before), provider, added, changes, new_table))
            for new_table in (tomlkit.table, tomlkit.inline_table)
        )
        if (after := next((text for text in edits if _says(text, wanted)), None)) is None:
            raise Problem(
                f"{path} is laid out in a way that this command cannot edit, so nothing was changed. "
                f"Put the limits under [providers.{provider}.budget] yourself."
            )
        config.parse(after, context.env, path)
        if after != before:
            write_private(path, encoded(after, like=saved))
    return list(added)


def _new_tables(document: Table, provider: str, kind: str, env: Mapping[str, str]) -> dict[str, Table]:
    """A file that names one provider turns the automatic ones off, so it must name those too."""
    written = document.get("providers") or {}
    added: dict[str, Table] = {} if written else {name: {"kind": name} for name in kinds.automatic(env)}
    if provider not in written:
        # An account that only a variable turns on stays off without that variable.
        added[provider] = {"kind": kind, **({"enabled": False} if provider in kinds.SITES else {})}
    return added


def _apply(
    document: Table,
    provider: str,
    added: Mapping[str, Table],
    changes: Changes,
    new_table: Callable[[], Table],
) -> Table:
    if "providers" not in document:
        document["providers"] = tomlkit.table(is_super_table=True)
    for name, table in added.items():
        _child(document["providers"], name, new_table).update(table)
    settings = document["providers"][provider]
    for key, value in changes.items():
        if value is not None:
            _child(settings, "budget", new_table)[key] = value
        elif key in settings.get("budget", ()):
            del settings["budget"][key]
    return document


def _child(parent: Table, key: str, new_table: Callable[[], Table]) -> Table:
    if key not in parent:
        parent[key] = tomlkit.inline_table() if isinstance(parent, InlineTable) else new_table()
    child: Table = parent[key]
    return child


def _says(text: str, wanted: Table) -> bool:
    try:
        return _without_empty_budgets(tomllib.loads(text)) == _without_empty_budgets(wanted)
    except tomllib.TOMLDecodeError:
        return False


def _without_empty_budgets(table: Table) -> Table:
    """Removing the last of a table's dotted keys removes the table too."""
    return {
        key: _without_empty_budgets(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if (key, value) != ("budget", {})
    }
