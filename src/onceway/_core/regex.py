"""Patterns that are compiled when first used. The decoder's would take a tenth of a bridge's start."""

import re
from typing import Any, cast


class _Deferred:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found


def compile(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use its own methods: the functions of `re` do not take it."""
    return cast(re.Pattern[str], _Deferred(pattern, flags))
