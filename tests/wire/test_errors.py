import json

import pytest

from onceway._core import scrub
from onceway._core.events import CUT_SHORT, TOO_LARGE, Lost
from onceway._core.wording import is_neutral
from onceway._wire import errors
from onceway._wire.building import UNREADABLE


def refusal(status, body, retry_after="", secrets=()):
    return errors.refusal(status, json.dumps(body).encode(), {"Retry-After": retry_after}, secrets)


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "No."}},
        {"error": "No."},
        {"message": "No.", "code": 400},
        {"detail": "No."},
        [{"error": {"message": "No."}}],
    ],
)
def test_the_message_is_found_in_each_servers_form(body):
    assert refusal(400, body).detail == "No."


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"message": "Too much.", "code": "context_length_exceeded"}),
        (400, {"message": "This model's maximum context length is 4096 tokens."}),
        (400, {"message": "Provider returned error", "metadata": {"raw": "prompt is too long: 9 > 8"}}),
        (400, {"message": "Too much.", "code": 400, "type": "exceed_context_size_error"}),
        (500, {"message": "the request exceeds the available context size"}),
    ],
)
def test_an_overflow_is_known_by_its_words(status, error):
    assert refusal(status, {"error": error}).code == "context_length_exceeded"


def test_a_prompt_quoted_in_a_validation_error_is_no_overflow():
    body = {"detail": [{"loc": ["body"], "msg": "Field required", "input": "my prompt is too long"}]}
    assert refusal(422, body).code == "upstream_failure"


@pytest.mark.parametrize(
    ("given", "kept"),
    [("7", True), ("1.5", True), ("Fri, 25 Dec 2026 20:00:00 GMT", True), ("soon", False), ("7\n", False)],
)
def test_retry_after_goes_on_only_if_it_is_a_time(given, kept):
    assert refusal(429, {}, given).retry_after == (given if kept else None)


def test_words_are_clipped_and_lose_their_control_characters():
    assert refusal(400, {"error": "a\x1b[2J\nb\ud83d"}).detail == "a\\x1b[2J\\nb\\ud83d"
    detail = refusal(400, {"error": "雪" * 5000}).detail
    assert detail.endswith("雪 [clipped]")
    assert len(detail.encode()) <= 4096


@pytest.mark.parametrize("secret", ['Zq/81"xT\\mW<4r&Kd07pL', "Zq81xTmW4rKd07pL"])
def test_a_key_is_masked_however_json_spelled_it(secret):
    spellings = scrub.spellings(secret)
    every_escape = "".join(f"\\u{ord(character):04x}" for character in secret)
    for echo in [*spellings, every_escape, json.dumps(json.dumps(secret))[3:-3]]:
        assert errors.safe(f"bad {echo} here", spellings) == "bad [redacted] here"


def test_a_key_that_straddles_a_clipped_end_is_masked():
    secret = "Zq81xTmW4rKd07pL"
    for padding in [*range(4060, 4100), *range(16_360, 16_390)]:
        assert "Zq8" not in errors.safe("." * padding + secret + "." * 50, [secret])


def test_our_own_reasons_make_no_client_send_again():
    with pytest.raises(Lost) as caught:
        refusal(502, {})
    reasons = [
        str(caught.value),
        errors.REDIRECT,
        CUT_SHORT,
        TOO_LARGE,
        UNREADABLE,
    ]
    assert [reason for reason in reasons if not is_neutral(reason)] == []
