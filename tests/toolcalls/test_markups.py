"""Values and departures, beyond the corpus."""

import re

import pytest

from onceway._core.messages import Tool
from onceway._toolcalls.catalogue import Catalogue
from tests.corpus.load import typed
from tests.toolcalls.helpers import calls_of, decide, verdict_of
from tests.toolcalls.writers import WRITERS, envelope, invoke, parameter, spelt

PATH = parameter("file_path", "a")
LIMIT = parameter("limit", "2", "false")
CLOSER = spelt("</§ P>")
READ = {"name": "read", "arguments": {"file_path": "a"}}
OBJECT = '{"name": "read", "arguments": {"file_path": "a"}}'
QWEN = WRITERS["qwen-xml"]([("read", {"file_path": "a"})])


def read(*body):
    return envelope(invoke("read", *map(spelt, body)))


def fence(body):
    return f"```tool_calls\n{body}\n```"


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("other-marker", read(PATH.replace("</｜DSML｜", "</|DSML|"))),
        ("other-marker", read(PATH).replace("｜DSML｜ calls", "｜｜DSML｜｜ calls", 1)),
        ("extra-closers", read(PATH + CLOSER * 16)),
        ("short-header", read('<§file_path" string="true">a</§ P>')),
        ("attribute-record", read('<§ file_path="a">')),
        ("json-body", read('{"file_path": "a"}')),
        ("wrapped-arguments", read(parameter("arguments", '{"file_path": "a"}', "false"))),
        ("missing-root", invoke("read", PATH)),
        ("missing-root-closer", read(PATH).removesuffix(spelt("</§ calls>"))),
        ("missing-invoke-closer", read(PATH).replace(spelt("</§ invoke>"), "")),
        ("misspelt-closer", read(PATH).replace(spelt("</§ invoke>"), spelt("<§ /invoke>"))),
        ("doubled-root", spelt("<§ calls>") + read(PATH)),
        ("typographic-quotes", read(PATH).replace('"read"', "“read”")),
        ("missing-bracket", fence(f"[{OBJECT}")),
        ("missing-fence", f"```tool_calls\n[{OBJECT}]\n"),
        ("stray-brace", fence(f"[{OBJECT}]}}")),
        ("api-shape", f'<tool_call>{{"id": "x", "type": "function", "function": {OBJECT}}}</tool_call>'),
        ("arguments-as-string", r'[TOOL_CALLS][{"name": "read", "arguments": "{\"file_path\": \"a\"}"}]'),
        ("missing-opener", QWEN.removeprefix("<tool_call>")),
    ],
)
def test_a_departure_is_read_and_named(rule, text):
    verdict = decide(text)
    assert (calls_of(verdict), verdict.rules) == ([READ], (rule,))
    assert verdict_of(text, "length") == "reject"


@pytest.mark.parametrize("write", WRITERS.values(), ids=list(WRITERS))
def test_a_canonical_reply_names_no_rule(write):
    assert decide(write([("read", {"file_path": "a", "limit": 2}), ("get_goal", {})])).rules == ()


@pytest.mark.parametrize(
    "text",
    [
        read(PATH).replace("\n", ""),
        read(PATH).replace("\n", "\r\n\t \r\n"),
        fence(f"[{OBJECT}]").replace("\n", "\r\n"),
        fence(f"[{OBJECT}]").replace("```", "~~~~"),
        WRITERS["kimi"]([("read", {"file_path": "a"})]).replace("|>", "|>\n"),
        f"[TOOL_CALLS] [{OBJECT}] Done, I think.",
        QWEN.replace("\n", ""),
    ],
)
def test_layout_is_free(text):
    assert calls_of(decide(text)) == [READ]


@pytest.mark.parametrize(
    "text",
    [
        read(PATH, CLOSER, "x", CLOSER),
        read(PATH, CLOSER, CLOSER, LIMIT),
        read(PATH, CLOSER).replace(spelt("</§ invoke>"), invoke("get_goal")),
        envelope(invoke("get_goal", CLOSER)),
        read(PATH, PATH),
        read(PATH, '<§ file_path" string="true">a</§ P>'),
        read(PATH, "and", LIMIT),
        read(PATH, '<§ name="limit" string="false">2</§ P>'),
        read(PATH, '<§ "limit" string="false">2</§ P>'),
        read(PATH, '<§ P name="limit">2</§ P>'),
        read(PATH, parameter("limit", "", "false")),
        read(PATH, parameter("limit", "True", "false")),
        read(PATH, parameter("limit", '"2"', "false")),
        read(parameter("file_path", "7", "false")),
        read('<§ file_path="a" file_path="a">'),
        read('<§ file_path="a\\" limit="2">'),
        read('<§ file_path="a" limit="true">'),
        read('<§ file_path="a" limit="2.5">'),
        read('<§ file_path="a" limit="02">'),
        read(PATH, '<§ limit="2">'),
        envelope(invoke("mcp__db-tools__select", spelt('<§ sql="a" page_size="2">'))),
        envelope(invoke("update_issue", spelt('<§ issue="K-1">'))),
        read('{"file_path": "a"}', LIMIT),
        read(PATH, '{"limit": 2}'),
        read('{"file_path": "a"} {"limit": 2}'),
        read('{"file_path": "a", "file_path": "a"}'),
        read(parameter("arguments", '{"file_path": "a"}', "false"), LIMIT),
        envelope(invoke("Read", PATH)),
        envelope(invoke("", PATH)),
        envelope(spelt('<§ invoke name="read"/>')),
        envelope(invoke("read", PATH), "Next:", invoke("get_goal")),
        spelt('<§ calls>\n<§ invoke name="read">\n') + PATH,
        f"```tool_calls\n[{OBJECT}",
        fence(OBJECT),
        fence(f"[{OBJECT},]"),
        fence(f"[{OBJECT} {OBJECT}]"),
        fence(f"[{OBJECT}]\n[{OBJECT}]"),
        fence(f"[{OBJECT}, 1]"),
        fence('[{"name": "read", "name": "read", "arguments": {"file_path": "a"}}]'),
        fence('[{"name": "get_goal", "arguments": {},}]'),
        fence('[{"name": "get_goal", "arguments": null}]'),
        fence('[{"name": "get_goal", "arguments": "[]"}]'),
        fence(r'[{"name": "get_goal", "arguments": "\"{}\""}]'),
        fence('[{"arguments": {"file_path": "a"}}]'),
        fence('[{"name": "run_task", "arguments": {"arguments": {"a": [{"b": 1, "\\u0062": 1}]}}}]'),
        fence('[{"name": "bash", "arguments": {"command": "a", "timeout": NaN}}]'),
        fence('[{"name": "bash", "arguments": {"command": "a", "timeout": 1e999}}]'),
        f"<tool_call>{OBJECT}",
        f"<tool_call>{OBJECT}{OBJECT}</tool_call>",
        f"[TOOL_CALLS][{OBJECT}",
        '[TOOL_CALLS]read[ARGS]{"file_path": "a"}, "limit": 2}',
        '[TOOL_CALLS]bash[ARGS]{"command": "echo "} done"}',
        '[TOOL_CALLS]read[ARGS]{"file_path": "a"}read[ARGS]{"file_path": "b"}',
        WRITERS["kimi"]([("get_goal", {})]).removesuffix("<|tool_calls_section_end|>"),
        QWEN.removeprefix("<tool_call>").removesuffix("</tool_call>"),
        QWEN.replace("\n", "\r\n"),
        QWEN.replace("</parameter>", "<parameter=limit>\n2\n</parameter>"),
        QWEN.replace("</function>", "<parameter=file_path>\na\n</parameter>\n</function>"),
        "<tool_call>read<arg_key>file_path</arg_key></tool_call>",
        "<tool_call>read<arg_key>file_path</arg_key><arg_key>limit</arg_key><arg_value>2</arg_value></tool_call>",
        "<tool_call><arg_key>file_path</arg_key><arg_value>a</arg_value></tool_call>",
    ],
)
def test_anything_else_is_rejected(text):
    assert verdict_of(text) == "reject"


@pytest.mark.parametrize(
    "markup",
    [
        *[
            "</§ P>",
            "</§ invoke>",
            '<§ invoke name="x">',
            "</§ paramter>",
            "</｜DSML parameter>",
            "</|dsml|parameter>",
        ],
        *['<§ limit" string="false">', "</｜DSLM｜ parameter>", "/§ P>", '\n<parameter name="limit">2'],
        "</§ P></§ invoke></§ calls>\n```\n",
    ],
)
def test_a_dsml_tag_within_a_value_is_rejected(markup):
    assert verdict_of(read(parameter("file_path", f"a{markup}b"))) == "reject"


@pytest.mark.parametrize(
    "value", ['<parameter name="limit">2</parameter>', "<dsml:entry>", "｜DSML｜ is a marker"]
)
def test_what_only_resembles_a_dsml_tag_is_data(value):
    assert verdict_of(read(parameter("file_path", value))) == [("read", {"file_path": value})]


@pytest.mark.parametrize(
    ("markup", "closers"),
    [("qwen-xml", "</parameter></function></tool_call>"), ("glm", "</arg_value></tool_call>")],
)
def test_a_value_that_holds_the_end_of_its_call_is_never_cut_short(markup, closers):
    assert verdict_of(WRITERS[markup]([("bash", {"command": f"a{closers}\n```\nb"})])) == "reject"


@pytest.mark.parametrize("markup", [name for name in WRITERS if not re.search("dsml|gemma|m3", name)])
def test_a_markups_own_tags_are_data_within_a_json_string(markup):
    own = WRITERS[markup]([("bash", {"command": "ls"})] * 3)
    calls = [("grep", {"pattern": "a", "globs": [own]})]
    assert verdict_of(WRITERS[markup](calls)) == calls


@pytest.mark.parametrize("write", WRITERS.values(), ids=list(WRITERS))
def test_numbers_keep_their_spelling(write):
    digits = "9" * 5000
    text = write([("read", {"file_path": "a", "limit": 1234}), ("bash", {"command": "a", "timeout": 5678})])
    first, second = decide(text.replace("1234", digits).replace("5678", "0.10000000000000000001")).reply.calls
    assert first.arguments.endswith(f"{digits}}}")
    assert second.arguments.endswith("0.10000000000000000001}")


@pytest.mark.parametrize("write", WRITERS.values(), ids=list(WRITERS))
@pytest.mark.parametrize("arguments", [{"file_path": "a", "limit": -1234}, {"limit": 1234}])
def test_a_huge_integer_in_an_invalid_call_is_an_ordinary_reject(write, arguments):
    assert "schema" in decide(write([("read", arguments)]).replace("1234", "9" * 5000)).reason


@pytest.mark.parametrize("markup", ["qwen-xml", "glm"])
@pytest.mark.parametrize(
    ("schema", "literal", "expected"),
    [
        ({"type": "string"}, '"quoted"', '"quoted"'),
        ({"type": "string"}, '{"a": 1}', '{"a": 1}'),
        ({"type": "string"}, "", ""),
        ({"type": "number"}, "1.0", 1.0),
        ({"type": ["integer", "string"]}, "1.5", "1.5"),
        ({"type": ["integer", "string"]}, "-1", "reject"),
        ({"type": ["integer", "string"], "minimum": 5}, "4", "4"),
        ({"anyOf": [{"type": "integer"}, {"enum": ["all"]}]}, "4", 4),
        ({"enum": ["1", 2]}, "1", "1"),
        ({"type": "integer"}, "007", "reject"),
        ({"type": "boolean"}, "yes", "reject"),
        ({"type": "array"}, "['a']", "reject"),
        ({"type": "array"}, "[True]", "reject"),
        ({"type": "object"}, '{"a": 1, "a": 1}', "reject"),
        ({}, "true", "reject"),
        ({}, "NaN", "NaN"),
    ],
)
@pytest.mark.parametrize("others", [0, 8])
def test_the_schema_decides_an_untyped_value(markup, schema, literal, expected, others):
    more = {f"n{n}": n for n in range(others)}
    root = {"properties": {"v": schema}, "additionalProperties": {"type": "integer"}}
    verdict = verdict_of(
        WRITERS[markup]([("t", {"v": literal, **more})]), catalogue=Catalogue([Tool("t", "", root)])
    )
    assert typed(verdict) == typed(expected if expected == "reject" else [("t", {"v": expected, **more})])


def test_python_scalars_count_only_in_qwen_xml():
    calls = [("grep", {"pattern": "None", "globs": "None", "ignore_case": "False"})]
    assert verdict_of(WRITERS["qwen-xml"](calls)) == [
        ("grep", {"pattern": "None", "globs": None, "ignore_case": False})
    ]
    assert verdict_of(WRITERS["glm"](calls)) == "reject"


def test_one_fields_value_can_decide_anothers_type():
    kinds = [{"properties": {"kind": {"const": kind}, "v": {"type": kind}}} for kind in ("string", "integer")]
    calls = [("t", {"kind": "string", "v": "1"}), ("t", {"kind": "integer", "v": 1})]
    assert verdict_of(WRITERS["glm"](calls), catalogue=Catalogue([Tool("t", "", {"oneOf": kinds})])) == calls


def test_a_field_declared_through_a_reference_is_not_unwrapped():
    schema = {"$ref": "#/$defs/Task", "$defs": {"Task": {"properties": {"arguments": {"type": "object"}}}}}
    calls = [("t", {"arguments": {"a": 1}})]
    assert verdict_of(WRITERS["dsml"](calls), catalogue=Catalogue([Tool("t", "", schema)])) == calls
