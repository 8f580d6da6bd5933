import json

import pytest

from onceway._core.errors import Problem
from tests.support.upstream import status
from tests.support.world import World, openai

TEAM, LITERAL = "team-Zq81xTmW4rKd07pL", "Wd92kLp0Qa7sXe41"


async def test_headers_go_to_the_provider_and_nowhere_else(new_world, upstream, caplog):
    headers = {"X-Team": "id=${TEAM}", "authorization": f"Bearer {LITERAL}", "user-agent": "mine/1.0 (tests)"}
    world = await new_world(headers=headers, env={"TEAM": TEAM}, journal="full")
    upstream.script(status(400, {"error": f"no team {TEAM} for {LITERAL}"}))
    answer = await world.chat()
    sent = upstream.headers[0]
    assert [sent.getall(name) for name in headers] == [
        [f"id={TEAM}"],
        [f"Bearer {LITERAL}"],
        ["mine/1.0 (tests)"],
    ]
    commands = (["show", answer.attempt, "--full"], ["provider", "list", "--json"], ["status", "--json"])
    shown = [answer.body.decode(), caplog.text, *[(await world.cli(*each)).out for each in commands]]
    stored = b"".join(
        path.read_bytes() for path in world.home.iterdir() if path.is_file() and path.suffix != ".toml"
    )
    for secret in (TEAM, LITERAL):
        assert secret not in json.dumps(shown)
        assert secret.encode() not in stored


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ({"X-Team": "${MISSING}"}, "needs MISSING for its `headers`"),
        ({"X-Team": "${BROKEN}"}, "BROKEN .* control character"),
        ({"X-Team": "hush\r\nX-Other: 1"}, "`headers.X-Team` must be one line"),
        ({"X-Team": "${hush"}, "`headers.X-Team` must be one line"),
        ({"X-Team: hush": ""}, "without spaces or colons"),
        ({"Content-Length": "1"}, "which the bridge sets"),
        ({"X-Team": 1}, "must be text"),
    ],
)
async def test_a_header_that_cannot_be_sent_stops_the_start(tmp_path, upstream, headers, words):
    with pytest.raises(Problem, match=words) as caught:
        await World(
            tmp_path, {"work": openai(upstream, headers=headers)}, env={"BROKEN": "hush\nhush"}
        ).start()
    assert "hush" not in str(caught.value)
