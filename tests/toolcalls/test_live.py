import tracemalloc

import pytest

from onceway._toolcalls.live import Looping
from tests.toolcalls.helpers import chunks, live_text, stream, verdict_of
from tests.toolcalls.writers import ALONE, EVERY, M3, WRITERS, k3, spelt

LS = [("bash", {"command": "ls"})]
DSML = spelt('<§ calls>\n<§ invoke name="bash">\n')
COMMAND = spelt('<§ P name="command" string="true">ls</§ P>\n')
M2 = '<minimax:tool_call><invoke name="bash">'
M3_CALL = f'{M3}<tool_call>{M3}<invoke name="grep">'
K3 = '<|open|>tools<|sep|><|open|>call tool="grep"<|sep|>'
# The start of a reply, what it then repeats, and how many of those are not yet a loop.
LOOPS = {
    "dsml parameter": (DSML, COMMAND, 2),
    "dsml short header": (DSML, spelt('<｜§｜ command" string="true">ls</｜§｜ P>'), 2),
    "dsml header without a closer": (DSML, spelt('<§ P name="command" string="true">ls\n'), 2),
    "dsml two parameters": (DSML, COMMAND + COMMAND.replace("command", "description"), 2),
    "dsml closers": (DSML + COMMAND, spelt("</§ P>\n"), 16),
    "dsml invoke closers": (DSML + COMMAND, spelt("</§ invoke> "), 17),
    "dsml root closers": (WRITERS["dsml"](LS), spelt("\n</§ calls>"), 16),
    "dsml second envelope": (f"{WRITERS['dsml'](LS)}\nOr rather:\n{DSML}", COMMAND, 2),
    "qwen-xml parameter": ("<tool_call>\n<function=bash>\n", "<parameter=command>\nls\n</parameter>\n", 2),
    "qwen-xml closers": ("<tool_call><function=bash><parameter=command>ls</parameter>", "</parameter>", 16),
    "glm key": ("<tool_call>bash", "<arg_key>command</arg_key><arg_value>ls</arg_value>", 2),
    "glm closers": ("<tool_call>bash<arg_key>command</arg_key><arg_value>ls</arg_value>", "</arg_value>", 16),
    "hermes key": ('<tool_call>{"name": "bash", "arguments": {', '"command": "l\\"s", ', 2),
    "hermes closers": (WRITERS["hermes"](LS), "\n</tool_call>", 16),
    "json-fence key": (
        '```tool_calls\n[{"name": "get_goal"}, {"name": "bash", "arguments": {',
        '"command": "ls", ',
        2,
    ),
    "seed parameter": ("<seed:tool_call><function=bash>", "<parameter=command>ls</parameter>", 2),
    "minimax-m2 parameter": (M2, '<parameter name="command">ls</parameter>', 2),
    "minimax-m2 closers": (M2, "</invoke>\n", 17),
    "minimax-m3 element": (M3_CALL, f"{M3}<globs>{M3}<item>a{M3}</item>{M3}</globs>", 2),
    "minimax-m3 closers": (M3_CALL, f"{M3}</invoke>", 17),
    "kimi-k3 argument": (K3, k3("argument", ' key="globs" type="array"', '["a"]'), 2),
    "kimi-k3 closers": (WRITERS["kimi-k3"](LS), "<|close|>tools<|sep|>", 16),
    "gemma4 key": (WRITERS["gemma4"](LS) + "<|tool_call>call:bash{", 'command:<|"|>}a:<|"|>,', 2),
    "gemma4 closers": (WRITERS["gemma4"](LS), "<tool_call|>", 16),
    "pythonic key": ("[bash(command='ls'), bash(", 'command="""a=")""", ', 2),
    "llama-json key": (
        ALONE["llama-json"](LS) + '; {"name": "bash", "parameters": {',
        '"command": "ls", ',
        2,
    ),
    "harmony key": (ALONE["harmony"](LS * 2).rpartition("{")[0] + "{", '"command": "ls", ', 2),
    "deepseek-v3 key": (WRITERS["deepseek-v3"](LS * 2).rpartition("{")[0] + "{", '"command": "ls", ', 2),
    "after a draft": (WRITERS["glm"](LS) + "</think>[bash(", "command='ls', ", 2),
    "in harmony's text": ("<|channel|>final<|message|>" + DSML, COMMAND, 2),
    "mistral key": ("[TOOL_CALLS]bash[ARGS]{", '"command": "ls", ', 2),
}
each_loop = pytest.mark.parametrize(("start", "unit", "allowed"), LOOPS.values(), ids=list(LOOPS))
each_markup = pytest.mark.parametrize("write", WRITERS.values(), ids=list(WRITERS))


def released(pieces, *, decode=True):
    live = live_text(decode_text=decode)
    return [live.feed(piece) for piece in pieces]


@pytest.mark.parametrize("decode", [True, False])
def test_leading_blanks_wait_for_text(decode):
    assert released(["\n", "  ", "Hi", " ", "\n"], decode=decode) == ["", "", "\n  Hi", " ", "\n"]


def test_without_decoding_markup_is_text():
    pieces = [DSML, COMMAND * 5]
    assert released(pieces, decode=False) == pieces


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["if a <", " b"], ["if a ", "< b"]),
        (["a[", "0] <tool", "box>"], ["a", "[0] ", "<toolbox>"]),
        (["Use <tool_call>", " tags", " for it"], ["Use ", "", "<tool_call> tags for it"]),
        (["Run `", "ls`", "\n- ", "one\n"], ["Run `", "ls`", "\n- ", "one\n"]),
        (["So:\n```", "xml\n<tool_call>{", "\n``"], ["So:\n", "```xml\n<tool_call>{", "\n``"]),
        (["So:\n``", "`tool_calls\n[", "{"], ["So:\n", "", ""]),
        (["Now <tool_", 'call>{"na', "me"], ["Now ", "", ""]),
        (['```json\n{"na', 'me": "bash"}\n```\n', "So"], ["", "", '```json\n{"name": "bash"}\n```\nSo']),
        (['{"na', 'me": "a", "a', 'ge"'], ["", "", '{"name": "a", "age"']),
        (['{"ci', 'ty"'], ['{"ci', 'ty"']),
        (["[read", " this]", " now"], ["", "[read this", "] now"]),
        (["So<|close|>res", "ponse<|sep|>", " more"], ["So", "", "<|close|>response<|sep|> more"]),
        (["```json\n", '{"city": '], ["", '```json\n{"city": ']),
    ],
)
def test_only_what_could_become_markup_is_held_back(pieces, expected):
    assert released(pieces) == expected


@each_loop
@pytest.mark.parametrize("size", [1, 7, 16, 10_000])
def test_a_loop_is_cut_as_soon_as_it_is_evident(start, unit, allowed, size):
    assert stream(chunks(start + unit * allowed, size)) == ""
    assert verdict_of(start + unit * allowed) != "loop"
    with pytest.raises(Looping):
        stream(chunks(start + unit * (allowed + 1), size))
    assert verdict_of(start + unit * (allowed + 1), "length") == "loop"


@pytest.mark.parametrize("padding", [9_000, 50_123])
def test_a_loop_deep_in_a_reply_is_cut_within_4_kib(padding):
    evident = DSML + COMMAND.replace("ls", "x" * padding) + COMMAND * 2
    live, fed = live_text(), []
    pieces = chunks(evident + COMMAND.replace("ls", "😀" * 5000), 16)
    with pytest.raises(Looping):
        [live.feed(piece) for piece in pieces if not fed.append(piece)]
    assert 0 <= len("".join(fed).encode()) - len(evident.encode()) + 64 <= 4096


@each_loop
def test_a_quoted_loop_is_no_loop(start, unit, allowed):
    example = f"It wrote:\n\n````\n{start}{unit * 20}\n````\n"
    assert stream(chunks(example, 16)) == example
    for write in WRITERS.values():
        assert stream(chunks(f"{write(LS)}\n{example}", 64)) == ""


@pytest.mark.parametrize("write", EVERY.values(), ids=list(EVERY))
def test_repetition_within_values_and_between_calls_is_no_loop(write):
    content = '"command": 1, command" </div></div>}}]\n</function></tool_call> a=1, a:' * 150
    calls = [*LS * 20, ("write", {"file_path": "a", "content": content}), *LS * 20]
    assert stream(chunks(write(calls), 16)) == ""
    assert verdict_of(write(calls)) == calls


@each_markup
def test_other_closing_tags_after_an_envelope_are_no_loop(write):
    text = write(LS) + "\n</div>" * 40
    assert (stream(chunks(text, 16)), verdict_of(text)) == ("", LS)


@pytest.mark.parametrize("padding", [100, 3000, 3900])
def test_a_loop_in_a_second_envelope_is_found_whole_as_in_chunks(padding):
    text = f"{WRITERS['hermes'](LS)}{'x' * padding} ` {DSML}{COMMAND * 3}{'y' * 3000}\n\n"
    with pytest.raises(Looping):
        stream(chunks(text, 5))
    assert verdict_of(text) == "loop"


@each_markup
def test_watching_takes_bounded_memory(write):
    calls = [("write", {"content": "<a> " * 50_000} | {f"field{n}": n for n in range(5000)})]
    pieces = chunks(write(calls), 512)
    tracemalloc.start()
    try:
        assert stream(pieces) == ""
        assert tracemalloc.get_traced_memory()[1] < 150_000
    finally:
        tracemalloc.stop()
