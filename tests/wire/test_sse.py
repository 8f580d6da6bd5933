import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core.events import Lost
from onceway._wire import sse
from onceway._wire.sse import EventReader

STREAM = "\ufeffevent: first\ndata: a\n\n: note\n\nid: 7\ndata:b\ndata:  c\ndata\n\ndata: 雪\u2028\x0b:\n\n"
EVENTS = [(b"first", b"a"), (b"", b"b\n c\n"), (b"", "雪\u2028\x0b:".encode())]


def read(*pieces):
    reader = EventReader()
    return [event for piece in pieces for event in reader.feed(piece)]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_stream_reads_the_same_whole_and_byte_by_byte(newline):
    data = STREAM.replace("\n", newline).encode()
    assert read(data) == read(*(bytes([byte]) for byte in data)) == EVENTS


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["\n", "\r\n", "\r"]), st.lists(st.integers(0, 100), max_size=8))
def test_bytes_may_be_split_anywhere(newline, cuts):
    data, cuts = STREAM.replace("\n", newline).encode(), sorted(cuts)
    assert read(*(data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))) == EVENTS


@pytest.mark.parametrize("ending", [b"", b"\n", b"\r", b"\r\n"])
def test_an_unended_event_comes_only_on_closing(ending):
    reader = EventReader()
    assert reader.feed(b"data: last" + ending) == []
    assert reader.close() == [(b"", b"last")]
    assert reader.close() == []


def test_a_name_without_data_is_no_event_and_is_forgotten():
    assert read(b"event: ping\n\ndata: a\n\n") == [(b"", b"a")]


@pytest.mark.parametrize("piece", [b"x" * 10, b"data: abc\n"])
def test_the_limit_is_on_one_event_and_not_on_the_stream(monkeypatch, piece):
    monkeypatch.setattr(sse, "_LONGEST_EVENT", 100)
    assert len(read(*[b"data: abc\n\n"] * 50)) == 50
    with pytest.raises(Lost, match="larger"):
        read(*[piece] * 11)


@pytest.mark.parametrize("seed", range(4))
def test_usual_events_among_others_read_as_they_do_byte_by_byte(seed):
    chance, usual = random.Random(seed), [b"data: a\n\n", b"event: e\ndata: b\n\n"] * 5
    odd = [b"data: c\r\n\r\n", b"event: f \n", b"data: d\n", b"data: \n\n", b": x\n", b"\n", b"\r", b"data"]
    for _ in range(100):
        data = b"".join(chance.choices(usual + odd, k=12))
        cut = chance.randrange(len(data))
        assert read(data[:cut], data[cut:]) == read(*(bytes([byte]) for byte in data))
