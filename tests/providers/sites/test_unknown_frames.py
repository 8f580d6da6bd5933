import pytest

from onceway._providers.sites.unknown_frames import says_nothing, shown


@pytest.mark.parametrize(
    "frame",
    [
        {},
        {"percent": 50, "done": False, "steps": [1, 2], "note": ""},
        {
            "response_id": "7c1e-2",
            "messageId": "a7",
            "stage": "thinking",
            "created_at": "2026-01-01T00:00:00Z",
        },
        {"error": None, "errors": [], "failed": False, "code": 0, "success": True},
        {"part": {"text": "Good day"}},
    ],
)
def test_counts_switches_labels_and_a_repeat_of_the_answer_say_nothing(frame):
    assert says_nothing("progress", frame, "Good day")


@pytest.mark.parametrize(
    ("name", "frame"),
    [
        ("progress", {"content": " "}),
        ("progress", {"novel": "day"}),
        ("progress", {"parts": [{"deep": ["day"]}]}),
        ("progress", {"status": "All tests pass"}),
        ("progress", {"format": "day"}),
        ("progress", {"status": "FAILED"}),
        ("progress", {"error": {}}),
        ("progress", {"errorCode": 7}),
        ("progress", {"code": 40003}),
        ("progress", {"success": False}),
        ("progress", {"clear_response": True}),
        ("response.failed", {}),
    ],
)
def test_any_other_string_may_be_text_and_any_sign_of_an_error_counts(name, frame):
    assert not says_nothing(name, frame, "Good day")


def test_only_a_plain_name_goes_into_the_journal():
    names = ["response.progress", "two words", "\x1b[2J", "sk-0123456789", "x" * 100]
    assert [shown(name) for name in names] == ["response.progress", *["unnamed"] * 4]
