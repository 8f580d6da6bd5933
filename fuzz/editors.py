"""An edit of a user's file is refused, or gives a file that parses, with every other value unchanged.

The commands turn a refusal, which is Unfit, into a Problem that names the file.
"""

import math

from fuzz import inputs
from onceway._clients.documents import Unfit
from onceway._clients.edits import decoded, encoded
from onceway._clients.harness.patch import Patch
from onceway._clients.harness.yaml_text import YamlText
from onceway._clients.jsonc import Jsonc
from onceway._clients.toml import Toml

SEEDS = inputs.seeds("editors")

EDITORS = {"jsonc": Jsonc, "toml": Toml, "yaml": Patch}
# None takes a key out.
EDITS = [
    (("a", "b", "c"), {"url": "x # y", "n": 1}),
    (("a", "words"), ["one", "new"]),
    (("a", "model"), "é"),
    (("a", "model"), None),
    (("a", "b"), None),
    (("z", "new"), True),
]


def values(name, text):
    """Every value in the file, by its path. A row of a patch goes by its id, and later rows win."""
    if name != "yaml":
        return dict(leaves(EDITORS[name](text).get(()), ()))
    rows = {}
    for index, row in enumerate(YamlText(text).get(()) or ()):
        named = row.get("id") in ("a", "z") and "insert" not in row
        rows.setdefault(row["id"] if named else index, {}).update(row)
    return {path: value for path, value in leaves(rows, ()) if path not in (("a", "id"), ("z", "id"))}


def leaves(value, path):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, (*path, name))
    elif value is not None:
        yield path, "nan" if isinstance(value, float) and math.isnan(value) else repr(value)


def edited(name, data, key, value):
    document = EDITORS[name](decoded(data))
    if value is not None:
        document.set(key, value)
    elif document.get(key) is not None:
        document.delete(key)
    return encoded(document.text(), data)


def check(data):
    name, before = inputs.parted(data)
    if name not in EDITORS:
        return False
    key, value = EDITS[len(before) % len(EDITS)]
    try:
        after = edited(name, before, key, value)
    except Unfit:
        return False
    old, new = (values(name, decoded(each)) for each in (before, after))
    for path in old.keys() | new.keys():
        assert path[: len(key)] == key or old.get(path) == new.get(path), (key, path, after)
    assert value is None or EDITORS[name](decoded(after)).get(key) == value, (key, after)
    return True
