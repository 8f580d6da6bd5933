import json
import random

import pytest

from onceway._wire.growing import Splitter

ODD = ["]", '"messages":[', "],", "{}", "\\", "é"]


def written(pairs, rng):
    gap = rng.choice(["", " ", "\n "])
    fields = (f'"{name}":{gap}{json.dumps(value, separators=(f",{gap}", ":"))}' for name, value in pairs)
    return f"{{{f',{gap}'.join(fields)}}}".encode()


def as_read(split):
    document = {name: json.loads(value) for name, value in split.fields.items()}
    return document | {"messages": [json.loads(bytes(entry)) for entry in split.entries]}


def entry(rng):
    return rng.choice([{"content": rng.choice(ODD)}, {"messages": [rng.random()]}, {}, [], 1, 12, 1.5, "]"])


@pytest.mark.parametrize("seed", range(8))
def test_a_split_is_what_the_body_says_whatever_came_before(seed):
    rng, splitter, split = random.Random(seed), Splitter("messages"), 0
    history, before, after = [entry(rng) for _ in range(5)], [("model", "m")], [("tools", [1])]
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
            at = rng.randrange(len(body))
            body = body[:at] + rng.choice([b"", b",", b"]", b"2", b'"']) + body[at + rng.randrange(2) :]
        try:
            found = as_read(splitter.split(body))
        except ValueError:
            continue
        assert list(found.items()) == list(json.loads(body).items())
        split += 1
    assert split > 200


def test_what_two_requests_share_is_not_read_again():
    splitter, history = Splitter("messages"), [{"content": str(number)} for number in range(9)]
    first, second = (
        splitter.split(json.dumps({"messages": history[:length], "tools": [1, 2]}).encode())
        for length in (6, 9)
    )
    assert [id(each) for each in second.entries[:6]] == [id(each) for each in first.entries]
    assert second.fields["tools"] is first.fields["tools"]
