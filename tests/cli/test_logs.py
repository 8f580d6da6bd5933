"""The log: one line for each event, for a person or for a program, with nothing private in it."""

import json
import logging
import re

from onceway._engine import logs
from tests.support.process import ServedWorld
from tests.support.upstream import say, status
from tests.support.world import API_TOKEN, openai


async def test_as_json_every_line_of_a_bridge_is_an_object(tmp_path, upstream):
    upstream.script(say("PRIVATE reply"), status(401, {"error": {"message": "PRIVATE words"}}))
    world = ServedWorld(tmp_path, {"work": openai(upstream)}, arguments=("--log-format", "json"))
    async with world:
        first, second = await world.chat("PRIVATE prompt"), await world.chat("PRIVATE too")
    entries = [json.loads(line) for line in world.log.splitlines()]
    assert all({"time", "level", "message"} <= entry.keys() for entry in entries)
    assert [
        [entry[key] for key in ("attempt", "model", "state", "code", "status")]
        for entry in entries
        if "attempt" in entry
    ] == [
        [first.attempt, "m1", "accepted", None, None],
        [second.attempt, "m1", "refused", "upstream_failure", 401],
    ]
    assert ("PRIVATE" in world.log, API_TOKEN in world.log) == (False, False)


async def test_as_text_an_attempt_is_one_readable_line_unless_the_level_is_higher(world, upstream, capsys):
    upstream.script(status(500))
    with logs.written("text", "info"):
        answer = await world.chat()
    with logs.written("text", "warning"):
        await world.chat("another")
    expected = rf"[\d-]+ [\d:]+ {answer.attempt} work/m1 \w+: unknown, outcome_unknown, HTTP 500, 0.0 s\n"
    assert re.fullmatch(expected, capsys.readouterr().err)


def test_text_cannot_forge_a_line_or_drive_the_terminal(capsys):
    with logs.written("text", "info"):
        logs.log.warning("%s", "a\nb\x1b[2J\ud83d")
    assert capsys.readouterr().err.removesuffix("\n").isprintable()


def test_of_an_error_that_a_library_logs_only_the_type_and_the_place_are_kept(capsys):
    with logs.written("json", "info"):
        try:
            raise ValueError("PRIVATE")
        except ValueError as error:
            logging.getLogger("asyncio").exception("Task failed: %r", error)
    logged = capsys.readouterr().err
    assert json.loads(logged)["message"].startswith("ValueError reported by asyncio, in test_of_an_error")
    assert "PRIVATE" not in logged
