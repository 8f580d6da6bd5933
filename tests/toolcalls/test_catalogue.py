import http.server
import threading

import pytest

from onceway._core.messages import Tool
from onceway._toolcalls.catalogue import BadSchema, Catalogue


def catalogue_of(schema):
    return Catalogue([Tool("first"), Tool("t", parameters=schema)])


def nested(depth):
    schema = {}
    for _ in range(depth):
        schema = {"items": schema}
    return schema


@pytest.mark.parametrize("schema", [{"type": "text"}, {"pattern": "("}, {"$ref": "#/nowhere"}, nested(2000)])
def test_a_bad_schema_is_named_by_its_index(schema):
    with pytest.raises(BadSchema) as raised:
        catalogue_of(schema)
    assert raised.value.index == 1
    assert raised.value.reason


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
                with pytest.raises(BadSchema):
                    catalogue_of({"$ref": reference})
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
