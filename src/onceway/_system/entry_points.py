"""What other packages offer."""

from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def in_group(group: str) -> dict[str, list["EntryPoint"]]:
    """By name, and read anew each time. `metadata.entry_points` would fail whole for one damaged package."""
    from importlib import metadata  # slow to import

    offered: dict[str, list[EntryPoint]] = {}
    for package in metadata.distributions():
        with suppress(TypeError, ValueError):
            if entries := [each for each in package.entry_points if each.group == group]:
                offered.setdefault(package.name, entries)  # the first on the path is the one imported
    found: dict[str, list[EntryPoint]] = {}
    for entries in offered.values():
        for entry in entries:
            found.setdefault(entry.name, []).append(entry)
    return found
