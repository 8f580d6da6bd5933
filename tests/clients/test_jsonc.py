import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._clients.documents import Unfit
from onceway._clients.jsonc import Jsonc
from onceway._clients.toml import Toml

SHAPES = [
    "{}",
    '{"a": 1}',
    '{"a":{"b":[1,2]},"c":"// not a comment, }"}',
    '{\n\t"a": 1\n}\n',
    '// head\n{\n    "a": 1, // one\n    "b": "/* \\" */" // two\n    // last\n}\n// foot',
    '{\n  "a": [1, 2,],\n  "b": {},\n}\n',
    '{\n  "a": 1 /* before the comma */ ,\n}',
    "{\n  // only a comment\n}\n",
]


@pytest.mark.parametrize("text", SHAPES)
def test_a_key_that_is_set_and_deleted_leaves_the_text_as_it_was(text):
    document, before = Jsonc(text), Jsonc(text).get(())
    document.set(("new", "inner"), {"ü": ["\ud800"]})
    assert Jsonc(document.text().encode().decode()).get(()) == before | {"new": {"inner": {"ü": ["\ud800"]}}}
    document.delete(("new",))
    assert document.text() == text


def test_a_new_member_follows_the_files_own_style():
    document = Jsonc('{\n    "a": 1 // one\n}')
    document.set(("b", "c"), True)
    assert document.text() == '{\n    "a": 1, // one\n    "b": {\n        "c": true\n    }\n}'


def test_comments_within_a_list_of_words_stay():
    document = Jsonc(text := '{"on": [\n  "a", // work\n  "b" // home\n]}')
    document.set(("on",), ["a", "b", "c"])
    assert document.text() == '{"on": [\n  "a", // work\n  "b", // home\n  "c"\n]}'
    document.set(("on",), ["a", "b"])
    assert document.text() == text


def test_of_two_members_with_one_name_the_last_counts():
    document = Jsonc('{"a": 1, "b": 2, "a": 3}')
    document.set(("a",), 4)
    assert document.text() == '{"a": 1, "b": 2, "a": 4}'
    document.delete(("a",))
    assert document.get(()) == {"b": 2}


@pytest.mark.parametrize("text", ["", " \n", "// nothing yet"])
def test_a_file_without_a_value_is_an_empty_object(text):
    document = Jsonc(text)
    document.set(("a",), 1)
    assert (Jsonc(document.text()).get(()), text.strip() in document.text()) == ({"a": 1}, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n/* a\nb */ "a": }', "line 3"),
        ('{"a": 1} /* open', "not valid JSON"),
        ("[]", "JSON object"),
        ("[" * 100_000, "not valid JSON"),
        ('{"a": "text"}', "`a` is not an object"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unfit_text_names_the_cause(text, cause):
    with pytest.raises(Unfit, match=cause):
        Jsonc(text).set(("a", "b"), 1)


NAMES = st.sampled_from("abc")
LEAVES = st.integers(0, 9) | st.lists(NAMES, max_size=3) | st.sampled_from(['"//', ",}", "/*"])
OBJECTS = st.dictionaries(NAMES, LEAVES | st.dictionaries(NAMES, LEAVES))
GAPS = st.lists(st.sampled_from(["", " ", "\n  ", '/* #", } */', " // #, ]\n"]), min_size=1, max_size=9)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(OBJECTS, GAPS, st.lists(st.tuples(NAMES, st.none() | LEAVES), max_size=4))
def test_edits_in_any_layout_give_the_right_values(value, gaps, edits):
    lines = json.dumps(value, indent=0).split("\n")
    document = Jsonc("".join(line + gaps[place % len(gaps)] for place, line in enumerate(lines)))
    comments = document.text().count("#")
    document.set(("new",), 1)
    document.delete(("new",))
    assert document.text().count("#") == comments
    for name, new in edits:
        if new is not None:
            value[name] = new
            document.set((name,), new)
        elif value.pop(name, None) is not None:
            document.delete((name,))
        assert Jsonc(document.text()).get(()) == value


@pytest.mark.parametrize(("parse", "text"), [(Jsonc, '{"a":\xa01}'), (Toml, "a =\xa01")])
def test_what_pasting_brings_along_is_named(parse, text):
    with pytest.raises(Unfit, match="no-break space"):
        parse(text)
    with pytest.raises(Unfit, match="backticks"):
        parse(f"```\n{text}\n```")
