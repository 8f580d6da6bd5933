import pytest

from onceway._core import wording
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Rejected
from onceway._toolcalls.live import Looping
from tests.corpus.load import CASES, TOOLS, choice_of, typed
from tests.toolcalls.helpers import calls_of, chunks, decide, stream
from tests.toolcalls.invariants import check_stream

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])


def judged(case):
    catalogue = Catalogue([TOOLS[name] for name in case["tools"]])
    return catalogue, decide(case["text"], case["finish"], catalogue, choice=choice_of(case))


@each_case
def test_a_case_gives_its_expected_result(case):
    _, verdict = judged(case)
    expect = case["expect"]
    if isinstance(verdict, Rejected):
        assert expect["kind"] == "reject" or case.get("either"), verdict
        assert wording.is_neutral(verdict.reason)
        return
    if expect["kind"] == "text":
        assert (verdict.reply.text, verdict.reply.calls) == (expect.get("text", case["text"]), ())
    else:
        assert typed(calls_of(verdict)) == typed(expect.get("calls"))
    assert verdict.reply.reasoning == expect.get("reasoning", verdict.reply.reasoning)
    assert not any(each in verdict.reply.text for each in case.get("withheld", ()))


@each_case
def test_a_case_streams_only_its_prose_under_any_chunking(case):
    catalogue, verdict = judged(case)
    text, choice = case["text"], choice_of(case)
    withheld = [*case.get("withheld", ()), *["DSML"] * isinstance(verdict, Rejected)]
    cuts = [[text[:at], text[at:]] for at in range(len(text))]
    for pieces in [*cuts, *(chunks(text, size) for size in (1, 2, 3, 7, 16))]:
        if isinstance(verdict, Rejected) and verdict.code == "stream_repeated_tool_framing":
            with pytest.raises(Looping):
                stream(pieces, catalogue)
        else:
            released = check_stream(verdict, text, pieces, catalogue, choice=choice)
            assert not any(each in released for each in withheld)
