import pytest

from onceway._core import wording
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Rejected
from onceway._toolcalls.live import Looping
from tests.corpus.load import CASES, TOOLS, choice_of, typed
from tests.toolcalls.helpers import calls_of, chunks, decide, stream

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
    elif expect["kind"] == "text":
        assert (verdict.reply.text, verdict.reply.calls) == (case["text"], ())
    else:
        assert typed(calls_of(verdict)) == typed(expect.get("calls"))


@each_case
def test_a_case_streams_only_its_prose_under_any_chunking(case):
    catalogue, verdict = judged(case)
    text = case["text"]
    cuts = [[text[:at], text[at:]] for at in range(len(text))]
    for pieces in [*cuts, *(chunks(text, size) for size in (1, 2, 3, 7, 16))]:
        if isinstance(verdict, Accepted):
            assert verdict.reply.text.startswith(stream(pieces, catalogue))
        elif verdict.code == "stream_repeated_tool_framing":
            with pytest.raises(Looping):
                stream(pieces, catalogue)
        else:
            assert "DSML" not in stream(pieces, catalogue)
