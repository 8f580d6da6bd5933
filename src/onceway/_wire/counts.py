"""Token counts as a provider reports them, which may be anything."""

from onceway._core.shapes import at


def count(usage: object, *paths: str) -> int | None:
    """The first of these that is a count which the store can hold."""
    for path in paths:
        value = at(usage, *path.split("."))
        if type(value) is int and 0 <= value < 2**63:
            return value
    return None


def total(*counts: int | None) -> int | None:
    """None if not one of them was reported."""
    return None if all(each is None for each in counts) else min(sum(filter(None, counts)), 2**63 - 1)
