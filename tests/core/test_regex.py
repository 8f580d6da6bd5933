import gc
import re

import onceway._conversations
import onceway.toolcalls  # noqa: F401
from onceway._core import regex


def test_a_deferred_pattern_works_as_a_compiled_one():
    pattern = regex.compile("a(b)", re.IGNORECASE)
    assert (pattern.pattern, pattern.search("xAB")[1], pattern.sub("-", "ab ab")) == ("a(b)", "B", "- -")


def test_every_deferred_pattern_compiles():
    gc.unfreeze()
    deferred = [each for each in gc.get_objects() if type(each) is type(regex.compile(""))]
    gc.freeze()
    assert len([each.groups for each in deferred]) > 50
