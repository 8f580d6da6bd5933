"""The grammar of each family, beyond the corpus, whole and cut at every place."""

import pytest

from onceway._core.messages import Tool, ToolChoice
from onceway._toolcalls.catalogue import Catalogue
from tests.corpus.load import typed
from tests.toolcalls.helpers import decide, verdict_of
from tests.toolcalls.invariants import outcome
from tests.toolcalls.writers import ALONE, EVERY, M3, WRITERS, k3

LS = [("bash", {"command": "ls"})]
GOAL = [("get_goal", {})]
ARGS = '{"command": "ls"}'
OBJECT = f'{{"name": "bash", "arguments": {ARGS}}}'
LLAMA = f'{{"name": "bash", "parameters": {ARGS}}}'
API = r'{"id": "1", "type": "function", "function": {"name": "bash", "arguments": "{\"command\": \"ls\"}"}}'
TO_BASH = f"<|channel|>commentary to=functions.bash<|message|>{ARGS}"
NEXT = "<|end|><|start|>assistant"
FRAME, UNFRAME = "<|open|>response<|sep|>", "<|close|>response<|sep|>"


def gemma(body, name="bash"):
    return f"<|tool_call>call:{name}{{{body}}}<tool_call|>".replace("§", '<|"|>')


def m2(body):
    return f'<minimax:tool_call><invoke name="bash">{body}</invoke></minimax:tool_call>'


def m3(body, name="bash"):
    return f'§<tool_call>§<invoke name="{name}">{body}§</invoke>§</tool_call>'.replace("§", M3)


def kimi(body):
    return k3("tools", "", k3("call", ' tool="bash"', body))


def argument(key, kind, text):
    return k3("argument", f' key="{key}" type="{kind}"', text)


def deepseek(body):
    return f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{body}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"


def python(arguments):
    return f"<|tool_call_start|>[bash({arguments})]<|tool_call_end|>"


@pytest.mark.parametrize(
    "text",
    [
        deepseek(f"bash<｜tool▁sep｜>{ARGS}").replace("｜>", "｜>\n"),
        deepseek(f"function<｜tool▁sep｜>bash\r\n```json\r\n{ARGS}\r\n```\n"),
        deepseek(r'bash<｜tool▁sep｜>"{\"command\": \"ls\"}"'),
        f"<tool_call>\n[{OBJECT}]\n</tool_call>",
        f"<|tool_call|> [{API}]<|end_of_text|>\n",
        f"<|python_tag|>\n{OBJECT}\n<|eot_id|>",
        f"<|python_tag|>{API}",
        f' \n{{ "type" : "function",\n"name":"bash" , "parameters" : {ARGS}}}<|eom_id|>',
        f"[TOOL_CALLS] bash{ARGS}",
        f"<|start|>assistant to=functions.bash<|channel|>commentary <|constrain|> json<|message|>{ARGS}",
        f"\n<|channel|>analysis to=functions.bash json<|message|> {ARGS} <|call|>\n",
        gemma(" §command§ :\n§ls§ ") + "<turn|>",
        WRITERS["functiongemma"](LS) + "<start_function_response>",
        m3("\n  §<command>ls§</command>\n"),
        FRAME + UNFRAME + kimi(f"\n{argument('command', 'string', 'ls')}\n") + "\n<|close|>message<|sep|>",
        FRAME + WRITERS["hermes"](LS) + UNFRAME,
        *map(python, ["command = 'ls',", "\n  command='''ls'''\n", r'command="\x6c\u0073"']),
        "[ bash( command = '\\U0000006cs' ) , ]<|eot|>",
        "<|python_tag|> [bash(command='ls')]<|eom_id|>",
    ],
)
def test_it_is_one_call_and_no_text(text):
    assert (outcome(text), decide(text).reply.text) == (LS, "")


@pytest.mark.parametrize(
    "text",
    [
        deepseek(f"bash{ARGS}"),
        deepseek(f"function<｜tool▁sep｜>bash\n```json\n{ARGS}"),
        deepseek(f"function<｜tool▁sep｜>bash\n{ARGS}"),
        deepseek("bash<｜tool▁sep｜>[]"),
        deepseek(f"bash<｜tool▁sep｜>{ARGS}").removeprefix("<｜tool▁calls▁begin｜>"),
        "<｜tool▁calls▁begin｜><｜tool▁calls▁end｜>",
        *(f"<|tool_call|>{body}" for body in ["[]", OBJECT, f"[{OBJECT}", '[{"name": "get_goal"}]']),
        f"<|tool_call|>[{OBJECT}]</tool_call>",
        f"<|tool_call|>[{OBJECT}], {OBJECT}]",
        *(f"<|python_tag|>{LLAMA}{more}" for more in [";", f", {LLAMA}", LLAMA, " Done.", "<|eom_id|>So."]),
        f'<|python_tag|>{{"name": "bash", "parameters": {ARGS}, "arguments": {ARGS}}}',
        '<|python_tag|>bash.call(command="ls")',
        '<|python_tag|>[bash(command="ls")] Done.',
        f"[TOOL_CALLS]bash{ARGS}bash{ARGS}",
        *(TO_BASH.replace("functions.bash", name) for name in ["bash", "browser.search", "functions.zsh"]),
        *(TO_BASH.replace("commentary", channel) for channel in ["final", "notes"]),
        *(TO_BASH + end for end in ["<|end|>", "<|call|>Done.", f"<|call|>{TO_BASH}", ARGS]),
        *(TO_BASH.replace(ARGS, body) for body in ["", "[]", r'"{\"command\": \"ls\"}"']),
        f"to=functions.bash{TO_BASH}",
        f"<|start|>user{TO_BASH}",
        f"{TO_BASH}<|call|><|start|>assistant<|channel|>final<|message|>Done.",
        *(
            f"<|channel|>analysis<|message|>Hm.{gap}{TO_BASH}"
            for gap in ["", "<|end|>", "<|start|>assistant"]
        ),
        *(f"<|channel|>analysis<|message|>Hm.{NEXT}{cut}" for cut in ["", "<|channel|>fin"]),
        f"<|channel|>commentary<|message|>{WRITERS['glm'](LS)}{NEXT}{TO_BASH}",
        "<|channel|>final<|message|> <|return|>",
        *map(
            gemma, ['command:"ls"', "command:§ls§,", "command:§ls§ timeout:1", "command:ls", "command §ls§"]
        ),
        *(gemma(f"command:§ls§,timeout:{number}") for number in ["01", "1.", "+1", "NaN", "1e999", "1 2"]),
        *map(gemma, ["command:§ls§,background:True", "command:§<|tool_call>§", "command:§ls§}"]),
        gemma("command:§ls§").removesuffix("<tool_call|>"),
        gemma("command:§ls§").replace("call:", ""),
        gemma("arguments:{a:[{b:1,§b§:1}]}", "run_task"),
        m2('<parameter name="command">a<invoke name="x"></parameter>'),
        m2('<parameter name="command">ls</parameter>and'),
        m2('<parameter name="command">ls</parameter><parameter name="background">True</parameter>'),
        *map(m3, ["§<command>ls§</cmd>", "§<command>ls", "so§<command>ls§</command>"]),
        *map(m3, ["§<command>ls§</command>so", "§<command>ls§</command>" * 2]),
        m3("§<pattern>a§</pattern>§<globs>b§<item>c§</item>§</globs>", "grep"),
        m3("§<pattern>a§</pattern>§<globs>§<item>b§</item>§<other>c§</other>§</globs>", "grep"),
        *(
            m3(f"§<arguments>§<a>{value}§</a>§</arguments>", "run_task")
            for value in ["", "1", "§<item>b§</item>"]
        ),
        f"{M3}<invoke",
        *(
            kimi(argument("command", *value))
            for value in [("string", "<|open|>"), ("text", "a"), ("null", '"a"')]
        ),
        kimi(argument("command", "string", "ls") + argument("timeout", "number", "true")),
        kimi(argument("command", "string", "ls") + k3("json", ' type="object"', "{}")),
        kimi(k3("json", ' type="object"', "[]")),
        k3("call", ' tool="get_goal"', ""),
        FRAME + UNFRAME,
        *map(python, ["'ls'", "command=ls", "command=('ls')", "command=r'ls'", "command='l' 's'", "**a"]),
        *map(python, ["command='l'+'s'", r"command='\/'", r"command='\U00110000'", "command='''ls''"]),
        *map(python, ["command='ls', command='ls'", "command='ls',,", "command='ls', timeout=1_0"]),
        "<|python_start|>[run_task(arguments={a: 1})]<|python_end|>",
        "<|python_start|>[run_task(arguments={1: 1})]<|python_end|>",
        *(
            f"<|python_start|>{rest}"
            for rest in ["[]<|python_end|>", "[get_goal()]", "get_goal()<|python_end|>"]
        ),
        *[
            "[bash(",
            "[get_goal()] is the call.",
            "[bash('ls')]",
            OBJECT,
            f"[{LLAMA}]",
            f"functools[{OBJECT}]",
        ],
    ],
)
def test_it_is_rejected_and_none_of_it_is_text(text):
    assert outcome(text, withheld=["<", "[", "{", "to="]) == "reject"


@pytest.mark.parametrize("markup", EVERY)
def test_a_call_within_a_value_is_data(markup):
    others = [name for name in ("glm", "mistral", "gemma4", "pythonic") if name != markup]
    calls = [("bash", {"command": "\n".join([*(WRITERS[name](GOAL) for name in others), "</think>"])})]
    assert outcome(EVERY[markup](calls), splits=False, withheld=["get_goal"]) == calls
    damaged = EVERY[markup](calls).replace("bash", "bash bash")
    assert outcome(damaged, splits=False) == "reject"


@pytest.mark.parametrize(
    ("markup", "closer"),
    [
        ("deepseek-v3", "<｜tool▁call▁end｜>"),
        ("kimi", "<|tool_calls_section_end|>"),
        ("kimi-k3", "<|close|>argument<|sep|>"),
        ("gemma4", "<tool_call|>"),
        ("mimo", "</function>"),
        ("seed", "</seed:tool_call>"),
        ("minimax-m2", "</parameter>"),
        ("minimax-m3", f"{M3}</invoke>"),
        ("pythonic", "<|python_end|>"),
    ],
)
def test_a_closer_too_many_in_the_text_after_an_envelope_is_a_reject(markup, closer):
    assert verdict_of(f"{WRITERS[markup](LS)} So `{closer}` ends it.") == "reject"


@pytest.mark.parametrize("markup", ["deepseek-v3.1", "minimax-m2", "minimax-m3", "kimi-k3"])
def test_the_last_closer_may_be_missing_at_a_normal_stop(markup):
    text = WRITERS[markup](LS)
    text = text[: max(map(text.rfind, ["<｜", "</minimax", M3, "<|close|>"]))]
    assert (decide(text).rules, outcome(text), outcome(text, "length")) == (
        ("missing-root-closer",),
        LS,
        "reject",
    )
    assert outcome(f"{text} Done.") == "reject"


@pytest.mark.parametrize(
    ("gap", "path", "content", "expected"),
    [
        ("", "a", "\nx\n", "\nx\n"),
        ("", "\na\n", "\nx\n", "\nx\n"),
        ("\n", "a", "x\n", "x\n"),
        ("\n", "\na\n", "\n\nx\n\n", "\nx\n"),
        ("\n", "\na", "\nx", "x"),
        ("\n", "\na\n", "", ""),
        ("\n", "\na\n", "\n", ""),
        ("\n", "a", "\nx", None),
        ("\n", "\na\n", "x", None),
    ],
)
@pytest.mark.parametrize("root", ["tool_call", "seed:tool_call"])
def test_a_function_shows_whether_its_line_feeds_are_layout(root, gap, path, content, expected):
    values = f"<parameter=file_path>{path}</parameter>\n<parameter=content>{content}</parameter>"
    verdict = outcome(f"<{root}><function=write>{gap}{values}</function></{root}>", splits=False)
    assert (None if verdict == "reject" else verdict[0][1]["content"]) == expected


def test_mixed_layout_does_not_matter_to_other_types():
    text = (
        "<seed:tool_call><function=bash>\n<parameter=command>ls{}</parameter><parameter=background>\nTrue\n"
    )
    text += "</parameter></function><function=get_goal></function></seed:tool_call>"
    assert outcome(text.format("")) == [("bash", {"command": "ls", "background": True}), *GOAL]
    assert outcome(text.format("\n")) == "reject"


UNION = [{"properties": {"kind": {"const": kind}, "v": {"type": kind}}} for kind in ("string", "integer")]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "array", "items": {"type": "string"}}, ["1", "", "null", "[]"] * 20),
        ({"type": "array", "items": {"type": "array", "items": {"type": "number"}}}, [[1], [], [2.5, 3]]),
        ({"type": "array", "prefixItems": [{"type": "string"}], "items": {"type": "integer"}}, ["1", 2]),
        ({"type": "object", "properties": {"item": {"type": "boolean"}}}, {"item": True}),
        ({"type": "object", "additionalProperties": {"enum": [1, None]}}, {"a": 1, "invoke": None}),
        ({"type": "object"}, {}),
        ({"anyOf": [{"type": "null"}, {"$ref": "#"}]}, {"v": {"v": None}}),
        ({"allOf": [{"type": ["string", "integer"]}, {"type": "integer"}]}, 7),
        ({"type": "object", "oneOf": UNION}, {"kind": "string", "v": "1"}),
        ({"type": "object", "oneOf": UNION}, {"kind": "integer", "v": 1}),
        ({}, {"a": ["b", "c"]}),
    ],
)
def test_the_schema_types_nested_elements_at_every_depth(schema, value):
    catalogue = Catalogue([Tool("t", "", {"type": "object", "properties": {"v": schema}})])
    calls = [("t", {"v": value})]
    assert typed(verdict_of(WRITERS["minimax-m3"](calls), catalogue=catalogue)) == typed(calls)


@pytest.mark.parametrize(
    "text",
    [
        gemma("arguments:" + "{a:" * 5000, "run_task"),
        "[run_task(arguments=" + "[" * 5000,
        m3("§<arguments>" + "§<item>" * 5000, "run_task"),
        m3("§<arguments>" + "§<item>" * 120 + "a" + "§</item>" * 120 + "§</arguments>", "run_task"),
    ],
    ids=["gemma4", "pythonic", "minimax-m3", "minimax-m3, in doubt at each depth"],
)
def test_deep_nesting_is_an_ordinary_reject(text):
    assert verdict_of(text) == "reject"


def test_entities_are_decoded_in_kimi_k3s_attributes_alone():
    text = kimi(argument("a&quot;&amp;quot;", "string", "&amp;"))
    assert verdict_of(text, catalogue=Catalogue([Tool("bash")])) == [("bash", {'a"&quot;': "&amp;"})]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<|channel|>final<|message|> A <|end|> B\n<|end|>\n", ("", " A <|end|> B\n")),
        ("<|channel|>final<|message|>`<|channel|>final<|message|>`", ("", "`<|channel|>final<|message|>`")),
        (f"<|channel|>commentary<|message|>A.{NEXT}<|channel|>final<|message|>B.", ("", "A.\n\nB.")),
        ("<|channel|>commentary<|message|>A.<|end|>", ("", "A.")),
        (
            f" <|start|>assistant<|channel|>analysis<|message|> A. {NEXT}<|channel|>analysis<|message|>B."
            "<|end|>\n<|start|>assistant <|channel|> final <|constrain|>json<|message|>{}<|return|>",
            ("A.\n\nB.", "{}"),
        ),
        (
            "<|channel|> analysis <|message|> <tool_call>get_goal</tool_call> <|end|> <|start|> assistant "
            "<|channel|> final <|message|>B.",
            ("<tool_call>get_goal</tool_call>", "B."),
        ),
        (
            f"<|start|> assistant <|channel|> commentary to=functions.bash json <|message|>{ARGS}",
            LS,
        ),
        ("<|channel|>final<|message|><think>A.</think>B.", ("A.", "B.")),
        (f"<|channel|>final<|message|>{LLAMA}<|return|>", LS),
        (f"<|channel|>commentary<|message|>So.{NEXT}{TO_BASH}<|call|><|start|>assistant{TO_BASH}", LS * 2),
        (f"<|channel|>final<|message|>So.{NEXT}{TO_BASH}", "reject"),
        (f"So. {TO_BASH}", "reject"),
        (
            f"<think>A.<|close|>think<|sep|></think>{FRAME}\nB.{UNFRAME}\n",
            ("A.<|close|>think<|sep|>", "\nB."),
        ),
        (f"A.<|close|>think<|sep|>{FRAME}B.{UNFRAME}", ("", "A.<|close|>think<|sep|>B.")),
        (f"{FRAME}```\na\n```{UNFRAME}{WRITERS['kimi-k3'](LS)}", LS),
        (f"It has {FRAME} and {UNFRAME} in it.", "text"),
        ("Done.<|eot_id|>", "text"),
    ],
)
def test_a_frame_is_not_text(text, expected):
    withheld = ["<|end|>", "<|start|>", "response"] if expected in ("reject", LS, LS * 2) else []
    assert outcome(text, withheld=withheld) == expected


def test_a_fault_among_harmonys_messages_is_located_in_the_reply():
    lead = f"<|channel|>analysis<|message|>A.{NEXT}<|channel|>commentary<|message|>B.{NEXT}"
    for text in (f"{lead}<|channel|>final<|message|><tool_call>zsh</tool_call>", f"{lead}{TO_BASH}zsh"):
        assert decide(text).offset == text.index("zsh")


@pytest.mark.parametrize("markup", ["llama-json, unmarked", "pythonic, unmarked"])
def test_a_form_without_a_marker_opens_only_where_a_call_is_expected(markup):
    call = ALONE[markup](LS)
    for text in (f"So: {call}", f"So:\n\n{call}", f"\n    {call}", f"- {call}", call.replace("bash", "zsh")):
        assert outcome(text) == "text"
    assert outcome(call, choice=ToolChoice("none")) == outcome(call, wants_json=True) == "text"
    assert outcome(f"\ufeff\n \n   {call}\n", choice=ToolChoice("required")) == LS


@pytest.mark.parametrize(
    "text",
    [
        *["[bash (command='ls')]", "[bash(x) for x in y]", "[bash(x == 1)]", "[bash](url)", "[bash", "{"],
        *[
            f'{{"parameters": {ARGS}, "name": "bash"}}',
            '{"name": "bash"}',
            "functools[0]",
            "to=functions. So",
        ],
        *["<|channel|> names one.", "<|start|><|end|> is the pair.", "Use <|tool_call> <tool_call|> for it."],
        *["Use <tool_calls></tool_calls> for it.", "Use <｜tool_calls_begin｜><｜tool_calls_end｜> for it."],
        *["Use <|START_ACTION|><|END_ACTION|> for it.", f"Use {k3('tools', '', '')} for it.", f"{M3} is it."],
        *[
            "a<tool_call_t>{}",
            "7<TOOLCALL>[]",
            "<a/tool_calls>{",
            "<a tool_calls>{",
            f"<{'a' * 38}tool_call>{{",
        ],
        *[
            "`<tool_calls>{}`",
            "<tool_calls> 1 + 2",
            "<tool_calls>(a)",
            "<tool_calls>是",
            "It ends at <tool_call|>",
        ],
        *['So <invoke name="bash">', '<invoke name="bash_it">', "It is <parameter=tool_call_id>a"],
    ],
)
def test_what_only_resembles_a_call_is_text(text):
    assert outcome(text) == "text"


@pytest.mark.parametrize(
    "opener",
    [
        *["<tool_calls>", "<TOOLCALL>", "<function_call>", "<｜tool_calls_begin｜>", "<ifm|tool_calls>"],
        *["<｜GCML｜tool_calls>", "<｜a▁tool▁call｜>", f"<{'a' * 37}tool_call>", "<|action_start|>"],
        *["<|tools_prefix|>", "<|content_invoke_tool_json|>", "<|plamo:begin_tool_requests:plamo|>"],
        *['<invoke name="bash"', '<function name="bash"'],
    ],
)
def test_an_unsupported_format_is_withheld_and_named(opener):
    for rest in ("", "\n{", "bash", " a.b(", f" {M3}", WRITERS["glm"](LS)):
        text = f"So.\n{opener}{rest}"
        assert outcome(text, splits=not rest, withheld=["<"]) == "reject"
        assert decide(text).reason == f"the calls open with `{opener}`, whose format is not supported"


@pytest.mark.parametrize(
    "opener", ["<tool_call>", "[TOOL_CALLS]", "<|tool_call_begin|>", "<|python_tag|>", "<seed:tool_call>", M3]
)
def test_what_follows_an_opener_tells_a_call_from_a_mention(opener):
    for rest in ("", " \n", " <b>", " [1]", "\n{a}", " ]<]", "is it", " a-1.b(", "\n\n7{"):
        assert outcome(f"So {opener}{rest}", splits=False) == "reject", rest
    for rest in (" is it", ".", ", [1]", " is (it)", " ] a", "是 a"):
        assert outcome(f"So {opener}{rest}", splits=False) == "text", rest
