"""Reasoning between tags in the text, and the calls that are drafted within it."""

import pytest

from onceway._core.messages import Call, ToolChoice
from onceway._core.replies import RawReply
from onceway._toolcalls.judge import judge
from onceway._toolcalls.reasoning import PAIRS
from tests.toolcalls.helpers import CATALOGUE, chunks, contract_of, decide, live_text, verdict_of
from tests.toolcalls.invariants import outcome
from tests.toolcalls.writers import EVERY, WRITERS

LS = [("bash", {"command": "ls"})]
PWD = [("bash", {"command": "echo `pwd`"})]
RM = [("bash", {"command": "rm -r /"})]
CALL, DRAFT = WRITERS["glm"](LS), WRITERS["glm"](RM)
each_pair = pytest.mark.parametrize(("opener", "closer"), PAIRS.items())


@each_pair
def test_a_leading_block_is_reasoning(opener, closer):
    assert outcome(f"\ufeff\n {opener}\n A.\n\nB. \n{closer}\n\nSo. \n") == ("A.\n\nB.", "So. \n")
    assert outcome(f"{opener}{closer}So.") == ("", "So.")
    assert outcome(f"{opener}{DRAFT[:40]}\n```\n{closer}{CALL}", withheld=["<", "["]) == LS
    for no_answer in (f"{opener}{DRAFT}", f"{opener}{DRAFT}{closer}\n", opener):
        assert outcome(no_answer, withheld=["<", "["]) == outcome(no_answer, "length") == "reject"


@each_pair
def test_a_draft_before_a_lone_closer_is_never_released(opener, closer):
    assert outcome(f"{DRAFT}{closer}No.") == outcome(f"{DRAFT}{closer}") == "reject"
    assert outcome(f"Say {DRAFT} or {DRAFT}?{closer}{CALL}", withheld=["rm"]) == LS
    assert outcome(f"So. {opener}{DRAFT}{closer}{CALL}") == "reject"
    assert outcome(f"Hm.\n{closer}\n\nSo.") == outcome(f"{closer}So.") == outcome(f"Hm.{closer}") == "text"


@pytest.mark.parametrize("markup", EVERY)
def test_each_markup_is_a_draft_in_reasoning_and_a_call_after_it(markup):
    draft, call = EVERY[markup](RM), EVERY[markup](LS)
    assert verdict_of(f"{draft}</think>No.") == verdict_of(f"{draft}\nHm.\n</think>\nNo.") == "reject"
    assert verdict_of(f"{draft[:-4]}</think>{CALL}") == "reject"
    assert outcome(f"<think>{draft}</think>\n{call}", splits=False) == LS
    assert outcome(f"Hm.</think>\n{call}", splits=False, withheld=["bash"]) == LS
    assert outcome(f"{DRAFT}</think>\n{call}", splits=False, withheld=["bash"]) == LS
    if markup in WRITERS:
        assert outcome(f"{draft}\nOr:\n{draft}\n</think>\n{call}", splits=False) == LS
        assert outcome(f"{draft}\n{draft}</think>{call}", splits=False) == LS
        assert verdict_of(f"{draft}\n{draft}</think>No.") == "reject"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>A.</think> <think>B.</think>So.", ("A.\n\nB.", "So.")),
        ("<think>A.[/THINK]B.<think></think>So.", ("A.[/THINK]B.<think>", "So.")),
        ("<think>A.</think>So </think> <b>.", ("A.", "So </think> <b>.")),
        (f"A.</think><think>{DRAFT}", (DRAFT, "A.</think>")),
        (f"<think>A.</think>\n\n    {DRAFT}", ("A.", DRAFT)),
        ("So <think>a</think> b.", "text"),
        ("<thinking>A.</thinking>So.", "text"),
        ("<think", "text"),
        (f"It opens with <think> always. {CALL}", LS),
        (f"It is <think>a</think>. {CALL}", LS),
        (f"{CALL} Then <think> comes.", LS),
        (f"`<think>` {DRAFT} </think>{CALL}", LS),
        (f"> </think>\n\n{DRAFT}</think>{CALL}", LS),
        (f"```\na\n```</think>{CALL}", LS),
        (f"{DRAFT}\n```\na\n```</think>{CALL}", LS),
        (f"{DRAFT.replace('bash', 'get_goal', 1).split('<arg')[0]}</tool_call></think>{CALL}", LS),
        (f"{CALL} It ends at `</think>`.", LS),
        (f"{CALL}\n> It ends at `</think>`.", LS),
        (f"{CALL} It ends at ``a\nb </think> `c` ``.", LS),
        (WRITERS["glm"]([("bash", {"command": "</think>"})]), [("bash", {"command": "</think>"})]),
        (f"It`s so.</think>\n{WRITERS['glm'](PWD)}", PWD),
        (f"{DRAFT} It`s wrong.</think>No.", "reject"),
        (f"{DRAFT} It`s wrong.</think>No, use `ls`.", "reject"),
        (f"{DRAFT}\n```\n</think>\n```", "reject"),
        (f"{DRAFT}\n```\n`</think>`\n```", "reject"),
        (f"{DRAFT}\n```</think>No.", "reject"),
        (f"{DRAFT}\n> So.</think>No.", "reject"),
        (f"{DRAFT}\n\n    So.</think>No.", "reject"),
        (f"{DRAFT}\n> </think>\n\n</think>{CALL}", "reject"),
        (f"{DRAFT} <think></think>{CALL}", "reject"),
        (f"{DRAFT}</think>{CALL}</think>", "reject"),
        (f"{DRAFT}</think>{DRAFT}</think>{CALL}", "reject"),
        (f"<think>A.</think>{DRAFT}</think>{CALL}", "reject"),
        (f"{DRAFT}</think>{CALL} And {CALL}", "reject"),
        (f"{DRAFT}</think>`{CALL}`", "reject"),
        ('A.</think>```json\n{"name": "bash", "arguments": {}}\n```', "reject"),
    ],
)
def test_where_reasoning_ends(text, expected):
    assert outcome(text) == expected


@pytest.mark.parametrize(
    ("markup", "closers"),
    [
        ("minimax-m2", "</parameter></invoke></minimax:tool_call>"),
        ("qwen-xml", "\n</parameter></function></tool_call>"),
        ("glm", "</arg_value></tool_call>"),
    ],
)
def test_a_value_cannot_pass_for_the_end_of_a_draft(markup, closers):
    command = f"a{closers}</think>[TOOL_CALLS]get_goal[ARGS]{{}} b"
    assert verdict_of(WRITERS[markup]([("bash", {"command": command})])) == "reject"


def test_reasoning_before_a_lone_closer_stays_in_the_text_without_its_drafts():
    verdict = decide(f"Say {DRAFT} or not.</think>\nSo.{CALL}Done.", choice=ToolChoice("named", "bash"))
    assert (verdict.reply.text, verdict.reply.reasoning) == ("Say  or not.</think>\nSo.\nDone.", "")


def test_a_fault_after_reasoning_is_located_in_the_reply():
    for lead in ("<think>A.</think>\n", "A.</think>", f"{DRAFT}</think> <think>A.</think>"):
        text = f"{lead}<tool_call>zsh</tool_call>"
        assert decide(text).offset == text.index("zsh")


def test_reasoning_streams_live():
    live = live_text()
    pieces = ["<thi", "nk>\nOne", " ", "two <", "b>\n</th", "ink>\n", "\nSo", "."]
    assert [(live.feed(piece), live.reasoning()) for piece in pieces] == [
        *[("", ""), ("", "One"), ("", ""), ("", " two"), ("", " <b>"), ("", "")],
        *[("So", ""), (".", "")],
    ]


@pytest.mark.parametrize("size", [1, 5])
def test_without_decoding_only_the_leading_block_is_split(size):
    text = f"<think>A.</think>\n{CALL}<|close|>message<|sep|>"
    live = live_text(decode_text=False)
    released = "".join(map(live.feed, chunks(text, size)))
    assert (live.reasoning(), released) == verdict_of(text, decode_text=False) == ("A.", text[18:])


def test_text_that_passes_as_it_is_waits_for_no_tag():
    live = live_text(decode_text=False, split_reasoning=False)
    assert [live.feed(piece) for piece in ["\n", "<thi", "nk>", " </"]] == ["", "\n<thi", "nk>", " </"]


def test_a_block_that_stays_in_the_text_still_hides_its_drafts():
    assert outcome(f" <think>{DRAFT}</think>\nNo.", split_reasoning=False) == "text"
    assert outcome(f"<think>{DRAFT}", split_reasoning=False) == "text"
    assert outcome(f"<think>{DRAFT}</think>{CALL}", split_reasoning=False) == LS


def test_a_block_beside_native_calls_follows_the_native_reasoning():
    raw = RawReply.of(
        finish="stop", text="<think>B.</think>", reasoning="A.", calls=(Call("1", "get_goal", ""),)
    )
    reply = judge(raw, contract_of(decode_text=False), CATALOGUE, seed="seed").reply
    assert (reply.reasoning, reply.text, len(reply.calls)) == ("A.B.", "", 1)
