"""A tool result that has changed: pruned, shrunk or edited."""

import pytest

from onceway._conversations import STEPS_PER_MARK, Extend, Foreign, Rebuild
from onceway._core.messages import Result, Text
from onceway._wire.attachments import image
from onceway._wire.transcript import Transcript
from tests.conversations.histories import OPENING, changed, long, shortened
from tests.conversations.world import assistant, request, result, user

MARKERS = (
    "[... tool result middle pruned ...]",
    "[Old tool result content cleared]",
    "…252144 tokens truncated…",
    "... 12 lines omitted ...",
    "[... omitted 44 of 300 lines ...]",
    "Warning: truncated output (original token count: 900)",
    "<persisted-output>",
    "<output elided>",
    "(content removed to save space)",
    "[...]",
)


@pytest.mark.parametrize(
    "prune", [lambda old: "", *(f"{{:.50}}\n{marker}\nline".format for marker in MARKERS)]
)
def test_pruned_results_continue(world, prune):
    history = world.work(OPENING, 4, long)
    planned = world.plan(request(*shortened(history, prune)))
    assert isinstance(planned, Extend)
    assert planned.pruned
    assert planned.text == world.plan(request(*history)).text


CHANGES = {
    "cleared, though it was short": ("ok", "[Old tool result content cleared]", Extend),
    "cut once more": ("a" * 99 + "[truncated]", "a [... middle pruned ...] a[truncated]", Extend),
    "shorter": ("tests PASSED " + "x" * 100, "tests FAILED", Rebuild),
    "a little shorter": ("3 tests passed", "3 tests fail", Rebuild),
    "shorter, with a word of pruning": ("Cleared 30 files; PASSED", "Cleared 9 files; FAILED", Rebuild),
    "shorter, with its old marker": ("[truncated] 30 PASSED", "[truncated] 9 FAILED", Rebuild),
    "as long, with its old marker": ("[truncated] PASSED", "[truncated] FAILED", Foreign),
    "as long": ("tests PASSED", "tests FAILED", Foreign),
    "longer": ("Removed 3 files; tests PASSED", "Removed 9 files; tests FAILED badly", Foreign),
    "longer, with a marker": ("tests PASSED", "tests FAILED [... pruned ...]", Foreign),
}


@pytest.mark.parametrize(("old", "new", "outcome"), CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("beside", ["", "[output truncated]", "x" * 500])
def test_each_changed_result_of_a_batch_is_judged_alone(world, old, new, outcome, beside):
    first, second = world.call(), world.call()
    world.answer(request(*OPENING), reply := assistant("", first, second))
    history = world.chat([*OPENING, reply, result(first, old), result(second, beside)], "Fine.", "Sure?")
    edited = changed(history, 4, new)
    assert isinstance(world.plan(request(*edited)), outcome)
    assert isinstance(world.plan(request(*changed(edited, 5, "[cleared]"))), outcome)


def test_a_result_that_shrank_without_a_marker_reaches_the_site_in_one_rebuild(world):
    history = world.work(changed(world.work(OPENING, 2, long), 4, "tests FAILED"), 3)
    assert "tests FAILED" in world.last.thread()[0].prompt
    assert len({g.conversation for g in world.generations}) == 2
    assert isinstance(world.plan(request(*changed(history, 4, "tests PASSED"))), Foreign)


def test_a_changed_result_whose_step_the_store_left_out_is_rebuilt(world):
    world.steps_per_mark = STEPS_PER_MARK
    history = world.chat(world.work(OPENING, 1), "Done.", "More.", "Done too.", "Sure?")
    for number in range(STEPS_PER_MARK):
        world.chat([user(f"task {number}")], "Done.", "unused")
    assert isinstance(world.plan(request(*history)), Extend)
    assert isinstance(world.plan(request(*changed(history, 4, "result of another kind"))), Rebuild)


def as_text(message):
    return message.with_attachments(lambda part: Text(f"[{part.kind} omitted: it takes only text]"))


def with_results(calls, *contents):
    transcript = Transcript()
    transcript.say("user", [Text("Look.")], ())
    for call in calls:
        transcript.add(call, ())
    for call, content in zip(calls, contents, strict=True):
        transcript.result(Result(call.id, (Text(content) if isinstance(content, str) else content,)), ())
    return [as_text(message) for message in transcript.finish(())[2].messages]


def test_the_placeholder_of_an_image_may_go_with_its_pruned_result(world):
    calls, shot, cleared = (world.call(), world.call()), image("data:,"), "[Old tool result content cleared]"
    world.answer(request(user("Look.")), assistant("", *calls))
    later = world.chat(with_results(calls, shot, shot), "Two cats.", "Sure?")[-2:]
    assert "image omitted" in world.last.prompt
    for contents in ((cleared, shot), (cleared, cleared)):
        planned = world.plan(request(*with_results(calls, *contents), *later))
        assert isinstance(planned, Extend)
        assert planned.pruned
    *results, placeholders = with_results(calls, shot, shot)
    assert isinstance(world.plan(request(*results, user(placeholders.text + "\nPsst."), *later)), Foreign)
