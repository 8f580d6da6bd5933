import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core.scrub import MASK, scrub, scrub_bytes

SECRET = "Zq81/xT+mW4r.Kd07*pLh3Vn"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"bad key {SECRET}, twice: x{SECRET}y", "bad key #, twice: x#y"),
        (f"starts {SECRET[:10]} and ends {SECRET[-9:]}.", "starts # and ends #."),
        (f"key {SECRET[:5]}... is bad", "key #... is bad"),
        (f"key {SECRET[:5]}… is bad", "key #… is bad"),
        (f"key {SECRET[:4]}**** is bad", "key #**** is bad"),
        (f"key {SECRET[:6]}\r\n", "key #\r\n"),
        ("Authorization: Bearer abc.DEF-123=", "Authorization: Bearer #"),
        ("BEARER  abcdef and Bearer%20abcdef", "BEARER  # and Bearer%20#"),
        ("sk-proj-ab12****yz90 is wrong", "# is wrong"),
        ('"key:\\nsk-abcdef" key%3Dsk-abcdef', '"key:\\n#" key%3D#'),
        ("密钥sk-abcdef无效", "密钥#无效"),
    ],
)
def test_a_credential_is_masked_in_text_and_in_bytes(text, expected):
    expected = expected.replace("#", MASK)
    assert scrub(text, [SECRET]) == expected
    assert scrub_bytes(text.encode(), [SECRET]) == expected.encode()


@pytest.mark.parametrize("length", range(3, len(SECRET) + 1))
def test_a_key_is_masked_wherever_the_text_was_clipped(length):
    assert scrub(f"key={SECRET[:length]}", [SECRET]) == f"key={MASK}"


@pytest.mark.parametrize(
    "text", ["a task-based, risk-free disk-cache", "a Bearer token", "Zq81 is", "\ud83d"]
)
def test_ordinary_words_stay(text):
    assert scrub(text, [SECRET, ""]) == text


def test_a_placeholder_key_is_masked_only_as_a_word():
    assert scrub("max context, key x.", ["x"]) == f"max context, key {MASK}."


def test_bytes_that_are_no_text_stay_and_a_secret_beyond_ascii_goes():
    assert scrub_bytes(b"\xff\x00 " + "密码-pässword".encode(), ["密码-pässword"]) == b"\xff\x00 [redacted]"


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.text(max_size=5) | st.integers(1, len(SECRET)).map(lambda n: SECRET[:n]), max_size=6))
def test_no_telling_part_of_a_key_is_left_whatever_is_around_it(pieces):
    left = scrub(SECRET.join(pieces), [SECRET])
    assert SECRET[:8] not in left
    assert SECRET[-8:] not in left
