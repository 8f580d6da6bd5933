import http.server
import threading

import pytest

from onceway._core.messages import Tool
from onceway._core.wording import is_neutral
from onceway._toolcalls.catalogue import Catalogue


def catalogue_of(schema):
    return Catalogue([Tool("first"), Tool("t", parameters=schema)])


def nested(depth):
    schema = {}
    for _ in range(depth):
        schema = {"items": schema}
    return schema


@pytest.mark.parametrize("schema", [{"type": "text"}, {"pattern": "("}, {"$ref": "#/nowhere"}, nested(2000)])
def test_a_bad_schema_is_named_by_its_index(schema):
    catalogue = catalogue_of(schema)
    (bad,) = catalogue.bad_schemas
    assert (bad.index, bool(bad.reason)) == (1, True)
    assert catalogue.accepts("t", {"anything": 1})


def test_a_reference_is_never_fetched(tmp_path):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)

    (tmp_path / "schema.json").write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/schema.json"
        try:
            for reference in (url, (tmp_path / "schema.json").as_uri()):
                assert catalogue_of({"$ref": reference}).bad_schemas
            assert not catalogue_of({"$schema": url, "required": ["a"]}).accepts("t", {})
        finally:
            server.shutdown()
    assert asked == []


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"maximum": 10**30}, 10**30, 10**30 + 1),
        ({"type": "string", "maxLength": 1}, "\ud83d", "\ud83dx"),
        ({"description": "\ud83d", "enum": ["\ud83d"]}, "\ud83d", "\ud83e"),
        ({"additionalProperties": {"type": "null"}}, {"\ud83d": None}, {"\ud83d": 1}),
        ({"items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"type": "string", "format": "uri"}, "a format is only a note", 1),
        ({"type": "array", "items": {"$ref": "#/properties/v"}}, [[[]]], [[[1]]]),
    ],
)
def test_schemas_as_clients_write_them_are_held_to(field, good, bad):
    catalogue = catalogue_of({"properties": {"v": field}})
    assert catalogue.violation("t", {"v": good}) is None
    assert catalogue.violation("t", {"v": bad}).startswith("t.v")


def test_a_tool_without_a_schema_takes_any_object():
    assert catalogue_of(None).accepts("t", {"a": [1]})


def test_a_long_value_does_not_crowd_out_what_is_wrong_with_it():
    violation = catalogue_of({"properties": {"v": {"type": "null"}}}).violation("t", {"v": "x" * 9999})
    assert len(violation) < 400
    assert violation.endswith('is not of type "null"')


def expressions(word):
    """A recursive union, as a query tool has."""
    args = {"type": "array", "items": {"$ref": "#/$defs/E"}}
    forms = [
        {"type": "object", "properties": {"args": args, "op": {"const": op}}} for op in ("and", "or", "not")
    ]
    return {"properties": {"e": {"$ref": "#/$defs/E"}}, "$defs": {"E": {word: [*forms, {"type": "string"}]}}}


def negated(leaf, depth):
    for _ in range(depth):
        leaf = {"op": "not", "args": [leaf]}
    return leaf


@pytest.mark.parametrize("word", ["anyOf", "oneOf"])
def test_a_wrong_leaf_deep_in_a_recursive_union_is_told_without_the_validators_words(word):
    catalogue = catalogue_of(expressions(word))
    assert word in catalogue.violation("t", {"e": negated(5, 1)})
    for depth in (8, 60):  # the first fails, rather than hangs, if the bound is lost
        assert catalogue.violation("t", {"e": negated(5, depth)}).startswith("t.e: the value, or something")
        assert not catalogue.accepts_field("t", "e", negated(5, depth))
        assert catalogue.accepts_field("t", "e", negated("x", depth))
        assert catalogue.violation("t", {"e": negated("x", depth)}) is None


@pytest.mark.parametrize("field", ["v", "a/b ~%é"])
@pytest.mark.parametrize(
    "head",
    [
        {},
        {"$id": "https://a.example/t"},
        {"$schema": "http://json-schema.org/draft-07/schema#"},
        {"title": 1},
    ],
)
def test_a_field_is_judged_apart_from_the_others(head, field):
    own = {"properties": {field: {"$ref": "#/definitions/n"}}, "additionalProperties": {"type": "null"}}
    catalogue = catalogue_of(
        {**head, "required": ["x"], "allOf": [own], "definitions": {"n": {"type": "integer"}}}
    )
    assert [catalogue.accepts_field("t", field, value) for value in (1, "1")] == [True, False]
    assert [catalogue.accepts_field("t", "x", value) for value in (None, "null")] == [True, False]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"pattern": r"^[\w-.]+$"}, "a-b.c", "a,b"),
        ({"pattern": r"^[+-\d]{2}$"}, "-1", ",1"),
        ({"pattern": "^{.*}$"}, "{a}", "a"),
        ({"pattern": "^a[^]*$"}, "a\nb", "b"),
        ({"pattern": "^a[]?$"}, "a", "a]"),
        ({"pattern": r"^(?!\.)[\w-.]+$"}, "a.b", ".a"),
        ({"pattern": r"^(a|b)\1$"}, "aa", "ab"),
        ({"type": "string", "pattern": r"^a\Z"}, "left to the client", 1),
        ({"type": "string", "pattern": r"^[^\ud800-\udfff]*$"}, "a", 1),
        ({"patternProperties": {r"^[\w-.]$": {"type": "null"}}}, {"-": None}, {"-": 1}),
        ({"type": "object", "patternProperties": {"^(?!x)": {}}, "additionalProperties": False}, {"a": 1}, 1),
        ({"const": None, "description": None, "default": None}, None, 1),
        ({"type": "object", "required": None, "properties": None}, {}, 1),
        ({"const": "a", "required": True}, "a", "b"),
        ({"const": "a", "examples": "a"}, "a", "b"),
        ({"title": 5, "properties": {"title": {"const": {"title": None}}}}, {}, {"title": {}}),
    ],
)
def test_what_clients_get_away_with_is_relaxed_noted_and_still_checked(field, good, bad):
    schema = {"properties": {"v": field}}
    before = repr(schema)
    catalogue = catalogue_of(schema)
    assert catalogue.violation("t", {"v": good}) is None
    assert catalogue.violation("t", {"v": bad}).startswith("t.v")
    assert not catalogue.accepts_field("t", "v", bad)
    (note,) = catalogue.notes
    assert is_neutral(note)
    assert note.endswith("`t`")
    assert repr(schema) == before


def test_a_sound_schema_has_no_notes():
    assert catalogue_of({"properties": {"v": {"pattern": r"^\w+\b", "default": None}}}).notes == ()


@pytest.mark.parametrize(
    "schema",
    [{"type": "text"}, {"properties": 5}, {"required": "a"}, {"patternProperties": {"(": {}}}]
    + [{"pattern": pattern} for pattern in ("(", "a)", "[a", "*", "[z-a]", "a\\", "a{2,1}", 5)],
)
def test_relaxing_does_not_excuse_what_is_wrong(schema):
    assert catalogue_of({"description": None, **schema}).bad_schemas


def test_a_pattern_that_backtracks_gets_bounded_work_and_the_benefit_of_the_doubt():
    catalogue = catalogue_of({"properties": {"v": {"items": {"pattern": r"^(?=.*a)(a+)+\1$"}}}})
    assert not catalogue.accepts("t", {"v": ["b"]})
    for values in (["b" * 5000], ["a" * 50 + "!"], ["aa"] * 256 + ["b"]):
        assert catalogue.accepts("t", {"v": values})
    assert not catalogue.accepts("t", {"v": ["b"]})


def test_a_pattern_left_to_the_client_rejects_nothing_by_passing():
    catalogue = catalogue_of({"properties": {"v": {"oneOf": [{"pattern": r"a\Z"}, {"pattern": "b$"}]}}})
    assert catalogue.accepts("t", {"v": "b"})


@pytest.mark.parametrize(
    ("field", "left"),
    [
        ({"type": "text", "description": "A name."}, {"description": "A name."}),
        ({"type": "string", "pattern": "("}, {"type": "string"}),
        ({"$ref": "https://example.com/a.json"}, {}),
        (
            {"anyOf": [{"type": "int"}, {"$ref": "#/properties/kept"}]},
            {"anyOf": [{}, {"$ref": "#/properties/kept"}]},
        ),
        ({"type": "array", "items": "string"}, {"type": "array"}),
        ("string", {}),
    ],
)
def test_a_bad_schema_is_mended_by_leaving_out_only_what_is_wrong(field, left):
    def schema(v):
        return {"properties": {"kept": {"type": "integer"}, "v": v}, "required": ["v"]}

    given = schema(field)
    assert catalogue_of(given).mended == {"t": {"type": "object", **schema(left)}}
    assert given == schema(field)
