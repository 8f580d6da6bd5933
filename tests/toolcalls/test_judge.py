import re

import pytest

from onceway._core import jsonio, wording
from onceway._core.messages import Call, ToolChoice
from onceway._core.replies import RawReply, Reply, Usage
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Contract, fingerprint, judge
from tests.toolcalls.helpers import CATALOGUE, decide
from tests.toolcalls.writers import WRITERS

LS = Call("Their-ID_1", "bash", '{ "command" :"ls", "timeout": 1.50 }')
HERMES = WRITERS["hermes"]([("get_goal", {})] * 2)


def native(*calls, finish="tool_calls", contract=None, catalogue=CATALOGUE, **raw):
    return judge(
        RawReply.of(finish=finish, calls=calls, **raw), Contract(**contract or {}), catalogue, seed="seed"
    )


def bash(arguments):
    return Call("a", "bash", arguments)


@pytest.mark.parametrize("finish", ["stop", "tool_calls"])
def test_native_calls_pass_unaltered(finish):
    rest = {"text": " So. ", "reasoning": "Hm.", "usage": Usage(input_tokens=3)}
    assert native(LS, finish=finish, **rest) == Accepted(Reply.of(finish="tool_calls", calls=(LS,), **rest))


def test_a_missing_id_is_made_and_empty_arguments_are_an_object():
    first, second = native(Call("", "get_goal", ""), Call("", "get_goal", " ")).reply.calls
    assert first.arguments == second.arguments == "{}"
    assert "" != first.id != second.id


def test_ids_follow_from_the_seed_and_use_letters_only():
    def ids(seed):
        verdict = judge(
            RawReply.of(finish="stop", text=HERMES), Contract(decode_text=True), CATALOGUE, seed=seed
        )
        return [call.id for call in verdict.reply.calls]

    assert ids("a") == ids("a")
    assert len({*ids("a"), *ids("b")}) == 4
    assert all(re.fullmatch("call_[a-z]+", id) for id in ids("a"))


@pytest.mark.parametrize(
    ("calls", "contract", "words"),
    [
        ([], {}, "blank"),
        ([LS, bash('{"command": ')], {}, "invalid JSON"),
        ([bash('{"command": "a"} x')], {}, "invalid JSON"),
        ([bash('{"command": "a", "command": "a"}')], {}, "twice"),
        ([bash('{"command": "a", "timeout": Infinity}')], {}, "invalid JSON"),
        ([bash('{"timeout": ' + "9" * 100_000 + "}")], {}, "out of range"),
        ([bash('{"a":' + "[" * 128 + "]" * 128 + "}")], {"validate": "syntax"}, "too deeply"),
        ([bash("[" * 100_000)], {}, "too deeply"),
        ([bash('"{}"')], {}, "not a JSON object"),
        ([LS, LS], {}, "share an id"),
        ([Call("a", "", "{}")], {}, "names no tool"),
        ([Call("a", "timeout", "{}")], {"validate": "syntax"}, "not offered"),
        ([LS], {"choice": ToolChoice("named", "read")}, "another tool"),
        ([LS, bash("{}")], {"parallel": False}, "only one"),
        ([LS, bash('{"command": 503}')], {}, "schema"),
    ],
)
def test_an_invalid_batch_is_withheld_and_may_be_repaired(calls, contract, words):
    verdict = native(*calls, contract=contract)
    assert (verdict.code, verdict.repairable) == ("invalid_tool_response", True)
    assert words in verdict.reason
    assert wording.is_neutral(verdict.reason)


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"finish": "aborted"}, "upstream_failure"),
        ({"finish": "content_filter"}, "upstream_failure"),
        ({"finish": "looping"}, "stream_repeated_tool_framing"),
        ({"finish": "length"}, "invalid_tool_response"),
        ({"choices": 2}, "invalid_tool_response"),
        ({"role": "user"}, "invalid_tool_response"),
        ({"reasoning": "Hm.", "contract": {"thinking_off": True}}, "invalid_tool_response"),
        ({"contract": {"choice": ToolChoice("none")}}, "invalid_tool_response"),
        ({"contract": {"executed": (fingerprint(LS),)}}, "invalid_tool_response"),
        ({"catalogue": Catalogue(())}, "invalid_tool_response"),
    ],
)
def test_other_faults_are_never_repaired(given, code):
    verdict = native(LS, **given)
    assert (verdict.code, verdict.repairable, verdict.cut_call) == (code, False, False)
    assert wording.is_neutral(verdict.reason)


def test_syntax_validation_leaves_the_schema_to_the_client():
    assert native(bash("{}"), contract={"validate": "syntax"}).reply.calls == (bash("{}"),)


def test_the_detail_says_which_field_is_wrong():
    assert native(bash('{"command": 5}')).detail == 'bash.command: 5 is not of type "string"'


def test_the_offset_is_where_the_text_fails():
    text = "So.\n" + WRITERS["dsml"]([("grep", {"pattern": "a", "globs": ["x"]})]).replace('"x"', '"x", oops')
    assert text[decide(text).offset :].startswith("oops]")


def test_text_cut_by_length_is_delivered_unless_a_call_had_begun():
    assert decide("There are", "length").reply == Reply.of(finish="length", text="There are")
    verdict = decide(HERMES[:20], "length")
    assert (verdict.cut_call, verdict.repairable) == (True, False)
    assert not decide(HERMES[:20]).cut_call


def test_markup_is_text_unless_it_is_to_be_decoded():
    assert native(finish="stop", text=HERMES).reply.text == HERMES
    assert "both" in native(LS, text=HERMES, contract={"decode_text": True}).reason


def test_a_finish_that_announces_calls_needs_some():
    assert "holds none" in native(text="I will look.").reason


def test_a_fingerprint_ignores_spelling_and_ids():
    assert fingerprint(LS) == fingerprint(bash('{"timeout":1.5,"command":"\\u006cs"}'))
    assert fingerprint(LS) != fingerprint(Call(LS.id, "zsh", LS.arguments))
    assert isinstance(native(bash('{"command": "pwd"}'), contract={"executed": (fingerprint(LS),)}), Accepted)


def test_a_contract_survives_its_receipt():
    contract = Contract(choice=ToolChoice("named", "a"), parallel=False, validate="syntax", executed=("b",))
    assert jsonio.load(jsonio.dumps(contract), Contract) == contract
    assert jsonio.load("{}", Contract) == Contract()
