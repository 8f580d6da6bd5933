"""The bridge as a real process."""

import asyncio
import os
import resource
import signal
import socket
import stat
import sys

import openai as sdk
import pytest

from tests.support.clock import until
from tests.support.process import ServedWorld
from tests.support.upstream import ANSWER, endless, held, say
from tests.support.world import API_TOKEN, openai


@pytest.fixture
def served(tmp_path, upstream):
    return ServedWorld(tmp_path / "home", {"work": openai(upstream, repair=False)})


async def refusal(world, *arguments):
    """What `serve` says when it will not start."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "onceway", "serve", *map(str, arguments)),
        env={"ONCEWAY_HOME": str(world.home), **world.env},
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        said = (await asyncio.wait_for(process.communicate(), 60))[1].decode()
    finally:
        if process.returncode is None:
            process.kill()
    assert (process.returncode, "Traceback" in said) == (1, False), said
    return said


async def test_a_fresh_home_is_private_and_takes_one_bridge(tmp_path):
    world = ServedWorld(tmp_path / "new" / "home")
    world.env = {}
    async with world:
        token = (world.home / "api-token").read_text().strip()
        assert (await world.call("GET", "/v1/models", token=token)).status == 200
        assert f"already running on the home {world.home}, at {world.origin}" in await refusal(
            world, "--port", 0
        )
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in world.home.iterdir()}
        assert {"api-token", "admin-token", "onceway.db", "onceway.db-wal"} <= modes.keys()
        assert (set(modes.values()), stat.S_IMODE(world.home.stat().st_mode)) == ({0o600}, 0o700)
    assert token not in world.log


@pytest.mark.parametrize("stream", [False, True])
async def test_after_kill_9_a_resend_makes_no_second_generation(served, upstream, stream):
    upstream.script(hold := held(say(ANSWER)))
    async with served, sdk.AsyncOpenAI(base_url=served.base_url, api_key=API_TOKEN) as client:
        asking = asyncio.create_task(client.chat.completions.create(**served.body("PRIVATE"), stream=stream))
        await hold.reached.wait()
        await served.stop(signal.SIGKILL)
        assert [each["state"] for each in (await served.cli("attempts", "--json")).json] == ["unknown"]
        await served.start(int(served.origin.rpartition(":")[2]))
        with pytest.raises(sdk.APIError):
            await asking
        assert (await served.chat("PRIVATE")).code == "outcome_unknown"
    assert upstream.generations == 1
    assert "PRIVATE" not in served.log


async def test_sigterm_lets_a_sent_attempt_finish(served, upstream):
    upstream.script(hold := held(say(ANSWER)))
    async with served:
        asking = asyncio.create_task(served.chat())
        await hold.reached.wait()
        served.process.terminate()
        await until(lambda: "Stopping" in served.log)
        hold.release()
        assert ((await asking).text, await served.process.wait()) == (ANSWER, 0)
    assert (await served.cli("attempts", "--json")).json[0]["delivered_at"]


async def test_at_the_deadline_a_sent_attempt_ends_as_unknown(new_world, upstream):
    world = await new_world(top={"shutdown_timeout": 25})
    upstream.script(endless())
    asking = asyncio.create_task(world.chat(stream=True))
    await until(lambda: upstream.generations)
    draining = asyncio.create_task(world.bridge.engine.drain(25))
    await until(lambda: world.clock.waiting_for(25))
    assert (await world.chat("new")).status == 503
    world.clock.advance(25)
    await draining
    assert ((await asking).code, upstream.generations) == ("outcome_unknown", 1)


async def test_beyond_loopback_needs_a_flag_and_no_account(served):
    assert "--allow-public" in await refusal(served, "--host", "0.0.0.0")
    served.env["DEEPSEEK_ENABLED"] = "1"
    assert "stays on loopback while deepseek is on" in await refusal(
        served, "--host", "0.0.0.0", "--allow-public"
    )


async def test_an_allowed_name_is_served_also_with_tls_in_front(served, upstream):
    served.arguments = ("--allow-host", "Bridge.Example.test")
    wanted = {
        "http://bridge.example.test": 200,
        "https://bridge.example.test": 200,
        "https://bridge.example.test:8443": 403,
        "https://other.example.test": 403,
    }
    async with served:
        for origin, status in wanted.items():
            headers = {"Host": "bridge.example.test", "Origin": origin}
            assert (await served.chat(origin, headers=headers)).status == status
        assert (await served.chat(headers={"Host": "other.example.test"})).status == 403
    assert upstream.generations == 2


async def test_it_ends_cleanly_if_it_was_started_without_standard_input(served):
    served.program = ("sh", "-c", 'exec "$@" <&-', "sh", *served.program)
    await served.start()
    assert await served.stop() == 0


async def test_a_port_in_use_is_named(served):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is already in use" in await refusal(served, "--port", port)


async def test_a_damaged_store_is_named_and_left_as_it_is(served):
    (store := served.home / "onceway.db").write_bytes(rubbish := os.urandom(8192))
    assert "is damaged" in await refusal(served, "--port", 0)
    assert "is damaged" in (await served.cli("attempts")).err
    assert store.read_bytes() == rubbish


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
async def test_while_the_disk_is_full_nothing_is_sent_and_afterwards_all_is_well(served, upstream):
    async with served:
        await served.chat("first")
        await served.attempts()
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        stop = await served.chat()
        assert (stop.status, stop.code, upstream.generations) == (400, "store_failure", 1)
        assert "disk" in stop.error["message"]
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (await served.chat()).text == ANSWER
    assert "Traceback" not in served.log


async def test_a_malformed_request_puts_nothing_in_the_log(served):
    async with served:
        reader, writer = await asyncio.open_connection(*served.origin.removeprefix("http://").split(":"))
        writer.write(b"POST /v1/chat/completions HTTP/1.1\r\nAuthorization : Bearer PRIVATE\r\n\r\n")
        assert b" 400 " in await reader.readline()
        writer.close()
    assert "PRIVATE" not in served.log


@pytest.mark.soak
@pytest.mark.parametrize("stream", [False, True])
async def test_a_stop_after_more_than_ten_real_seconds_is_not_resent(served, upstream, stream):
    upstream.script(hold := held(say("", finish="aborted")))
    asyncio.get_running_loop().call_later(14, hold.release)
    async with served, sdk.AsyncOpenAI(base_url=served.base_url, api_key=API_TOKEN) as client:

        async def read():
            return [
                chunk
                async for chunk in await client.chat.completions.create(**served.body("hi"), stream=stream)
            ]

        with pytest.raises(sdk.APIError, match="was withheld"):
            await read()
    assert upstream.generations == 1
