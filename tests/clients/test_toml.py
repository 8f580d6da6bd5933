import tomllib

import pytest

from onceway._clients.documents import Unfit
from onceway._clients.toml import Toml

SHAPES = [
    "",
    "#:schema mine.json\n# files\n[files]\n",
    '# head\n\n# about a\n[a]\nb = 1  # one\n\n# about c\n[a.c]\n"d = e" = 2\n',
    "a.b = 1\na.c.d = 2\n[z]\n",
    "a = {b = 1}  # inline\n",
    'text = """\n[a]\nb = 1\n"""\nlist = [\n  1, # one\n]\n[[hooks]]\n[[hooks]]\nx = 1\n',
    "[a.c]\n[z]\n  [a.d]\n  e = 1\n",
]
VALUE = {"path": 'C:\\ü "x"', "auth": {"args": ["a", {"b": 1}]}}


@pytest.mark.parametrize("text", SHAPES)
@pytest.mark.parametrize(("key", "value"), [(("top",), True), (("a", "new"), 1), (("a", "a b"), VALUE)])
def test_a_key_that_is_set_and_deleted_leaves_the_text_as_it_was(text, key, value):
    document, before = Toml(text), tomllib.loads(text)
    document.set(key, value)
    added = {"a": before.get("a", {}) | {key[1]: value}} if key[1:] else {key[0]: value}
    assert tomllib.loads(document.text()) == before | added
    assert all(pair in document.text() for pair in ("# files\n[files]", "# about c\n[a.c]") if pair in text)
    assert document.text().startswith("#:") == text.startswith("#:")
    document.delete(key)
    if document.get(("a",)) == {}:
        document.delete(("a",))
    assert document.text() == text


def test_a_new_value_keeps_its_line_and_comment():
    document = Toml("  a.'b'=1   # one\n[t]\nx = 1 # stays\nold = 2\n[z]\n")
    document.set(("a", "b"), "two")
    document.set(("t",), {"x": 1, "y": 2})
    assert document.text() == "  a.'b'=\"two\"   # one\n[t]\nx = 1 # stays\ny = 2\n[z]\n"


@pytest.mark.parametrize(
    ("text", "cause"), [("a = 1\nb = ", "line 2|end of"), ("[[a]]", "`a` is not a table")]
)
def test_an_unfit_text_names_the_cause(text, cause):
    with pytest.raises(Unfit, match=cause):
        Toml(text).set(("a", "b"), 1)
