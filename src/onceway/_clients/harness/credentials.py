"""The API token in Harness's own store of keys, which the web and desktop profiles read.

Their Settings page refuses every change to the providers while one of them holds a `!!js` value.
"""

from collections.abc import Callable
from pathlib import Path

from onceway._clients import changes
from onceway._clients.changes import Change
from onceway._clients.documents import Unfit
from onceway._clients.edits import decoded, encoded
from onceway._clients.harness.yaml_text import YamlText
from onceway._core.errors import Problem
from onceway._system.plugin_reports import Profile

_FILE = ".credentials.yaml"
_BLANK = "version: 1\n"


def name(profile: Profile) -> str:
    """The profiles share the store, and each is set up and undone alone."""
    return f"ONCEWAY_{profile.upper()}_TOKEN"


def held(home: Path, profile: Profile) -> object:
    """What the store has under our name, if it can be read."""
    try:
        return YamlText(decoded(changes.read(home / _FILE) or b"")).get(("refs", name(profile)))
    except Unfit:
        return None


def store(home: Path, profile: Profile, token: str) -> Change:
    def put(keys: YamlText) -> None:
        if not keys.get(()):
            keys.set(("version",), 1)
        if keys.get(("version",)) != 1:
            raise Unfit("it does not say `version: 1`")
        if keys.get(("refs", name(profile))) != token:
            keys.set(("refs", name(profile)), token)

    before = changes.read(home / _FILE)
    after = _edited(home / _FILE, before, put)
    return Change(home / _FILE, before, after, users=not _holds(before, profile), secret=True)


def remove(home: Path, profile: Profile) -> list[Change]:
    """There is no backup, since that would keep the token."""

    def take_out(keys: YamlText) -> None:
        if keys.get(place := ("refs", name(profile))) is not None:
            keys.delete(place if len(keys.get(place[:1])) > 1 else place[:1])

    if not _holds(before := changes.read(home / _FILE), profile):
        return []
    after = _edited(home / _FILE, before, take_out)
    return [Change(home / _FILE, before, None if after == _BLANK.encode() else after)]


def _holds(data: bytes | None, profile: Profile) -> bool:
    return name(profile).encode() in (data or b"")


def _edited(path: Path, before: bytes | None, edit: Callable[[YamlText], None]) -> bytes:
    try:
        keys = YamlText(_BLANK if before is None else decoded(before))
        edit(keys)
    except Unfit as unfit:
        raise Problem(
            f"{path} cannot be used: {unfit}. Nothing was written. Put that right, and run the command again."
        ) from None
    return encoded(keys.text, before)
