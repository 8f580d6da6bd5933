import json
import random

import pytest

from onceway._core.errors import Stop
from onceway._wire.growing import Recent

ODD = ["]", '"messages":[', "],", "{}", "\\", "é"]
PADDING = ("padding", "x" * 8192)  # a smaller body is not worth remembering


def written(pairs, rng):
    gap = rng.choice(["", " ", "\n "])
    fields = (f'"{name}":{gap}{json.dumps(value, separators=(f",{gap}", ":"))}' for name, value in pairs)
    return f"{{{f',{gap}'.join(fields)}}}".encode()


def entry(rng):
    return rng.choice([{"content": rng.choice(ODD)}, {"messages": [rng.random()]}, {}, [], 1, 12, 1.5, "]"])


@pytest.mark.parametrize("seed", range(8))
def test_a_split_is_what_the_body_says_whatever_came_before(seed):
    rng, recent, split = random.Random(seed), Recent("messages"), 0
    history, before, after = [entry(rng) for _ in range(5)], [("model", "m"), PADDING], [("tools", [1])]
    for _ in range(300):
        match rng.randrange(8):
            case 0:
                history[rng.randrange(len(history))] = entry(rng)
            case 1:
                history = history[: rng.randint(1, len(history))]
            case 2:
                after = rng.sample([("tools", [1]), ("x", [[1]]), ("model", "n"), ("", 0)], rng.randint(0, 3))
            case _:
                history.append(entry(rng))
        twice = [("messages", rng.choice([history, [{}], [*history, 1]]))] if rng.random() < 0.1 else []
        body = written([*before, ("messages", history), *twice, *after], random.Random(seed))
        if rng.random() < 0.1:
            at = rng.choice([*range(20), *range(8200, len(body))])
            body = body[:at] + rng.choice([b"", b",", b"]", b"2", b'"']) + body[at + rng.randrange(2) :]
        try:
            found = recent.document(body)
        except Stop:
            continue
        assert list(found.values.items()) == list(json.loads(body).items())
        if found.written:
            assert {name: json.loads(bytes(each)) for name, each in found.written.items()} == found.values
            assert json.loads(bytes(found.entry(0))) == found.values["messages"][0]
            split += 1
    assert split > 200


def test_what_two_requests_share_is_not_read_again():
    recent, history = Recent("messages"), [{"content": str(number)} for number in range(9)]
    _, first, second = (
        recent.document(
            json.dumps({"messages": history[:length], "tools": PADDING, "n": length}).encode()
        ).values
        for length in (6, 6, 9)
    )
    assert [id(each) for each in second["messages"][:6]] == [id(each) for each in first["messages"]]
    assert second["tools"] is first["tools"]
