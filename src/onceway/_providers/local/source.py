"""Where a model comes from, and where its GGUF file is."""

import re
from collections.abc import Mapping
from pathlib import Path

import platformdirs
from msgspec import Struct

from onceway._system.files import expanded

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
# Part of each cached file's name. Raise it when the converter's output changes.
_CONVERSION = 1


class Source(Struct, frozen=True):
    id: str
    path: Path
    repository: str | None = None  # None: the file is the user's own


def locate(model: str, home: Path, env: Mapping[str, str]) -> Source:
    """Read the `model` setting, which is a file unless it has the form `owner/name` of a repository."""
    path = home / expanded(model)
    if not _REPOSITORY.fullmatch(model) or model.lower().endswith(".gguf") or path.is_file():
        return Source(re.sub(r"(?i)\.gguf$", "", path.name), path)
    owner, name = model.split("/")
    return Source(name, _cache(env) / "models" / owner / f"{name}.v{_CONVERSION}.Q8_0.gguf", model)


def _cache(env: Mapping[str, str]) -> Path:
    if chosen := env.get("ONCEWAY_CACHE"):
        return expanded(chosen).absolute()
    return platformdirs.user_cache_path("onceway", appauthor=False)
