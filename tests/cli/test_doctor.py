"""`doctor` names each fault with a remedy that cures it, and changes nothing."""

import os
import re
import shlex
import socket
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from onceway._app import self_test
from onceway._system import plugin_reports
from onceway._system.home import Home
from tests.support import deepseek_api
from tests.support.cli import cli
from tests.support.upstream import drop, status
from tests.support.world import World, commands_in, openai

CLIENTS = ("harness", "harness --profile headless", "opencode", "codex", "claude-code")


@pytest.fixture
async def world(tmp_path, upstream):
    """A home that has been used, with its tokens in files. Its bridge is not running."""
    world = World(tmp_path / "my home", {"work": openai(upstream)}, port=0)
    world.env = {"HOME": str(tmp_path / "user")}
    async with world:
        token = (world.home / "api-token").read_text().strip()
        assert (await world.call("POST", "/v1/chat/completions", world.body("hi"), token=token)).status == 200
    return world


def snapshot(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


async def problems(world):
    done = await world.cli("doctor", "--json")
    found = [finding for finding in done.json["findings"] if finding["status"] == "problem"]
    assert (done.code, done.json["healthy"]) == (int(bool(found)), not found)
    assert all(finding["remedy"] for finding in found)
    return found


async def the_problem(world):
    before = snapshot(world.home.parent)
    (found,) = await problems(world)
    assert snapshot(world.home.parent) == before
    return found


async def test_a_healthy_home_passes_untouched_and_nothing_is_asked_of_a_provider(world, upstream):
    before, upstream.lookups = snapshot(world.home), []
    done = await world.cli("doctor")
    assert (done.code, done.out.splitlines()[-1]) == (0, "No problem found.")
    assert (snapshot(world.home), upstream.lookups, upstream.generations) == (before, [], 1)


async def test_a_home_that_is_not_there_is_not_made(tmp_path):
    (variables := tmp_path / "env").write_text("PORT=0")
    done = await cli("--env-file", variables, "doctor", home=tmp_path / "home", env={"HOME": str(tmp_path)})
    assert (done.code, "onceway init" in done.out, (tmp_path / "home").exists()) == (0, True, False)


@pytest.mark.parametrize(
    ("wanted", "models", "fault"),
    [
        ("m1", ["m2"], None),
        ("glm-web", ["m2"], None),
        ("other/m1", ["m1"], None),
        ("m3", None, None),
        ("m3", ["m2"], "m3 is not on offer."),
        ("m1", ["m1"], "m1 is offered by several providers, so it is ambiguous."),
    ],
)
async def test_a_default_model_that_cannot_answer_is_a_problem(world, upstream, wanted, models, fault):
    other = {"kind": "openai", "base_url": openai(upstream)["base_url"]} | (
        {"models": models} if models else {}
    )
    providers = {"work": openai(upstream, models=["m1"]), "other": other, "glm": {"kind": "glm-web"}}
    world.configure(providers, port=0, default_model=wanted)
    upstream.lookups.clear()
    found = await problems(world)
    assert [each["message"] for each in found] == ([fault] if fault else [])
    assert all("work/m1" in each["remedy"] for each in found)
    assert upstream.lookups == []


async def test_a_wrong_key_is_named_once_and_hides_no_other_problem(world, upstream):
    world.configure({"work": openai(upstream, repar=False)}, port=0)
    assert "`providers.work.repar` is not a setting" in (await the_problem(world))["message"]
    (world.home / "api-token").chmod(0o644)
    assert [each["check"] for each in await problems(world)] == ["permissions", "config"]


@pytest.mark.parametrize(("name", "mode"), [("api-token", 0o644), ("admin-token", 0o640), ("", 0o755)])
async def test_what_others_can_read_is_named_with_its_cure(world, name, mode):
    (world.home / name).chmod(mode)
    found = await the_problem(world)
    assert f"{world.home / name} is open to other users" in found["message"]
    subprocess.run(shlex.split(re.search("`(.*)`", found["remedy"])[1]), check=True)
    assert await problems(world) == []


async def test_a_token_file_that_cannot_be_used_is_named(world):
    (world.home / "api-token").write_text("two words")
    assert "one word of printable ASCII" in (await the_problem(world))["message"]
    (world.home / "api-token").write_text((world.home / "admin-token").read_text())
    assert "are the same" in (await the_problem(world))["message"]


async def test_a_busy_port_is_a_problem_unless_it_is_our_own_bridges(world, upstream):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        world.configure({"work": openai(upstream)}, port=(port := taken.getsockname()[1]))
        assert f"Port {port} is in use" in (await the_problem(world))["message"]
    await world.start(port)
    try:
        assert await problems(world) == []
    finally:
        await world.stop()


@pytest.mark.parametrize("damage", ["header", "page", "end"])
async def test_a_damaged_store_is_named(world, damage):
    store = world.home / "onceway.db"
    data = store.read_bytes()
    with closing(sqlite3.connect(store)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'attempts'").fetchone()
    at = 0 if damage == "header" else (page - 1) * 4096
    store.write_bytes(data[:-5000] if damage == "end" else data[:at] + b"\xff" * 4096 + data[at + 4096 :])
    assert "is damaged" in (await the_problem(world))["message"]


async def test_a_store_of_a_newer_release_is_named(world):
    with closing(sqlite3.connect(world.home / "onceway.db")) as connection, connection:
        connection.execute("INSERT INTO migrations VALUES (999)")
    assert "newer onceway" in (await the_problem(world))["message"]


async def test_a_missing_sign_in_is_cured_by_its_remedy(world, upstream):
    world.configure({"ds": {"kind": "deepseek-web", "base_url": upstream.origin}}, port=0)
    (command,) = commands_in((await the_problem(world))["remedy"])
    assert (await world.cli(*command, "--token-stdin", stdin="a-token-of-the-site-0123456789")).code == 0
    assert await problems(world) == []


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"kind": "deepseek-api"}, "DEEPSEEK_API_KEY, is not set"),
        ({"kind": "gemini-cli", "command": "/nowhere/agy"}, "/nowhere/agy was not found"),
        ({"kind": "local"}, "`local` is not installed"),
        (
            {"kind": "openai", "base_url": "http://127.0.0.1:9/v1", "price_list": "nope"},
            "price_list` must be",
        ),
    ],
)
async def test_what_a_provider_lacks_is_named(world, table, words, monkeypatch):
    monkeypatch.setattr("onceway._providers.local.extra._MODULES", ("not_installed",))
    world.configure({"one": table, "tab": {"kind": "glm-web"}}, port=0)
    assert words in (await the_problem(world))["message"]


@pytest.mark.parametrize(
    ("table", "top", "env", "words"),
    [
        ({"kind": "deepseek-api"}, {}, {"DEEPSEEK_API_KEY": "sk-two words"}, "holds a blank"),
        ({"kind": "glm-web"}, {"host": "0.0.0.0"}, {}, "on loopback only"),
        ({"kind": "gemini-cli", "command": "{home}/agy", "models": []}, {}, {}, "offers no model"),
    ],
)
async def test_what_keeps_a_provider_from_working_is_named(world, table, top, env, words):
    (world.home / "agy").touch(mode=0o700)
    command = {"command": table["command"].format(home=world.home)} if "command" in table else {}
    world.configure({"one": table | command}, port=0, **top)
    world.env |= env
    found = await the_problem(world)
    assert (words in found["message"], "sk-two" in str(found)) == (True, False)


async def test_a_model_file_or_pairing_key_that_would_stop_start_up_is_named(world, monkeypatch):
    monkeypatch.setattr("onceway._providers.local.extra._MODULES", ())
    world.configure({"one": {"kind": "local", "model": "mine.gguf"}}, port=0)
    assert "mine.gguf cannot be read" in (await the_problem(world))["message"]
    world.configure({"tab": {"kind": "glm-web"}}, port=0)
    (world.home / "pairing-key").touch(mode=0o600)
    assert "pairing-key must be one word" in (await the_problem(world))["message"]


@pytest.mark.parametrize("command", [["doctor"], ["doctor", "--json"], ["login", "work"]])
async def test_a_key_in_place_of_its_variables_name_is_not_shown(world, upstream, command):
    world.configure({"work": openai(upstream, api_key_env="hunter2Secret9")}, port=0)
    done = await world.cli(*command)
    said = done.out + done.err
    assert (done.code, "hunter2" in said, "that `api_key_env` names" in said) == (1, False, True)


async def test_a_broken_line_of_variables_is_placed_but_not_shown(world):
    (world.home / ".env").write_text("A=1\n\n\nWORK_KEY sk-secret\nB=2\n")
    done = await world.cli("doctor")
    assert done.err == f"Line 4 of {world.home / '.env'} is not NAME=value, so it is ignored.\n"


@pytest.mark.parametrize("command", ["doctor", "serve"])
@pytest.mark.parametrize("variable", ["ONCEWAY_HOME", "BRIDGE_BUDGET_TOKEN_FILE"])
async def test_a_path_under_an_unknown_user_is_named(tmp_path, command, variable):
    (variables := tmp_path / "env").write_text("PORT=0")
    env = {"HOME": str(tmp_path), variable: "~no-such-user/x"}
    done = await cli("--env-file", variables, command, home=env.get("ONCEWAY_HOME", tmp_path), env=env)
    assert (done.code, "home folder of an unknown user" in done.out + done.err) == (1, True)


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_stale_client_token_is_cured_by_its_remedy(world, client):
    async with world:
        assert (await world.cli("setup", *client.split())).code == 0
        assert await problems(world) == []
    world.env["ONCEWAY_API_TOKEN"] = "another-token"
    found = await the_problem(world)
    assert (found["check"].split()[0], "token" in found["message"]) == (client.split()[0], True)
    async with world:
        (command,) = commands_in(found["remedy"])
        assert (await world.cli(*command)).code == 0
        assert await problems(world) == []


@pytest.mark.parametrize("client", [each for each in CLIENTS if each != "opencode"])
async def test_retries_that_are_off_on_an_api_are_named_with_their_remedy(world, client):
    async def named():
        found = (await world.cli("doctor", "--json")).json["findings"]
        return [each for each in found if "switched off" in each["message"]]

    async with world:
        await world.cli("setup", *client.split(), "--retries", 0)
        (found,) = await named()
        await world.cli(*commands_in(found["remedy"])[0])
        assert await named() == []


@pytest.mark.parametrize("how", ["version", "file", "report", "address"])
async def test_an_old_plugin_or_address_is_named(world, tmp_path, how):
    async with world:
        await world.cli("setup", "harness", "--profile", "headless")
    patch = tmp_path / "user" / ".dsh" / "profiles" / "headless" / "cordis.patch.yml"
    if how == "version":
        patch.write_text(re.sub(r"version: .*", "version: 0.0.1", patch.read_text()))
    elif how == "file":
        (patch.parent / "onceway" / "index.mjs").write_text("// of an earlier release")
    elif how == "report":
        plugin_reports.save(Home(world.home), plugin_reports.Report("headless", "0.0.1", datetime.now(UTC)))
    else:
        with Home(world.home).claim():
            Home(world.home).advertise("http://127.0.0.1:0")
            (found,) = await problems(world)
        assert "but the bridge is at" in found["message"]
        return
    found = await the_problem(world)
    assert "plugin" in found["message"]
    assert commands_in(found["remedy"]) == [["setup", "harness", "--profile", "headless"]]


async def test_the_self_test_counts_the_sends_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setitem(os.environ, "TOOLCALL_FORMAT_REPAIR", "0")
    done = await cli("doctor", "--self-test", "--json", home=tmp_path / "home")
    faults = done.json["faults"]
    assert [each["bridged"]["sends"] for each in faults] == [1, 2, 2, 2, 2, 2, 2, 1, 2, 3, 3, 1, 2]
    assert [each["direct"]["sends"] for each in faults[:-1]] == [1, 2, 2, 2, 2, 2, 1, 1, 1, 6, 6, 2]
    assert [each["direct"]["outcome"] for each in faults[6:9]] == ["a broken call"] * 3
    assert [each["bridged"]["outcome"] for each in faults].count("the whole call") == 10
    assert (done.code, list(tmp_path.iterdir())) == (0, [])


async def test_the_self_test_fails_if_a_step_waits_for_a_person(tmp_path, monkeypatch):
    monkeypatch.setattr(self_test, "FAULTS", [replace(self_test.FAULTS[2], name="bad")])
    monkeypatch.setattr(self_test.bridge, "_CONFIG", f'{self_test.bridge._CONFIG}on_unknown = "hold"')
    done = await cli("doctor", "--self-test", home=tmp_path)
    assert (done.code, "A promise was broken" in done.out) == (1, True)
    assert re.search(r"bad +2, the whole call +1, outcome_unknown +FAILED: expected 2, the whole", done.out)


async def test_a_running_bridge_with_a_stale_key_or_without_a_provider_is_named(world, upstream):
    world.configure({"work": openai(upstream, api_key_env="WORK_KEY")}, port=0)
    world.env["WORK_KEY"] = "the-old-key"
    async with world:
        assert await problems(world) == []
        (world.home / ".env").write_text("WORK_KEY=the-new-key")
        assert "the other key in .env is not used" in (await world.cli("doctor")).out
        del world.env["WORK_KEY"]
        world.env["GLM_ENABLED"] = "1"
        stale, lacking = await problems(world)
    assert ("another key than WORK_KEY" in stale["message"], "-key" in str(stale)) == (True, False)
    assert lacking["message"] == "The running bridge lacks the provider glm."


@pytest.mark.parametrize(
    ("client", "change"),
    [*((each, "discovered") for each in CLIENTS[1:]), ("codex", "listed"), ("codex", "gone")],
)
async def test_a_clients_model_that_no_longer_answers_is_cured_by_its_remedy(world, upstream, client, change):
    second = {"kind": "openai", "base_url": upstream.base_url} if change == "discovered" else openai(upstream)
    async with world:
        await world.cli("setup", *client.split(), "--default-model", "m1")
        gone = {"work": openai(upstream, models=["m2"])}
        world.configure(gone if change == "gone" else {"work": openai(upstream), "second": second}, port=0)
        (found,) = await problems(world)
        assert ("not on offer" if change == "gone" else "ambiguous") in found["message"]
        assert (await world.cli(*commands_in(found["remedy"])[0])).code == 0
        assert await problems(world) == []


@pytest.mark.parametrize(
    ("answer", "finding", "said"),
    [
        (["m1", "m2"], "ok", "lists 2 models"),
        (["m2"], "warning", "does not list m1"),
        (status(404), "warning", "its key was not tried"),
        (
            status(401, {"error": {"message": "No such key: sk-stale-0123456789"}}),
            "problem",
            "key was refused",
        ),
        (drop(), "problem", "did not answer"),
    ],
)
async def test_online_asks_each_api_for_its_models_and_generates_nothing(
    world, upstream, answer, finding, said
):
    world.configure({"work": openai(upstream, api_key_env="KEY"), "site": {"kind": "glm-web"}}, port=0)
    world.env["KEY"], upstream.models = "sk-stale-0123456789", answer
    done = await world.cli("doctor", "--online", "--json")
    last = done.json["findings"][-1]
    assert (last["check"], last["status"], said in last["message"]) == ("provider work", finding, True)
    assert (done.code, "sk-stale" in done.out, upstream.generations) == (int(finding == "problem"), False, 1)


@pytest.mark.parametrize(("key", "code"), [(deepseek_api.KEY, 0), ("sk-stale", 1)])
async def test_online_tries_deepseeks_key_too(world, key, code):
    async with deepseek_api.DeepSeekApi() as api:
        world.configure({"official": {"kind": "deepseek-api", "base_url": api.base_url}}, port=0)
        world.env["DEEPSEEK_API_KEY"] = key
        assert ((await world.cli("doctor", "--online")).code, api.lookups[0]) == (code, "/models")


async def test_a_provider_that_would_point_at_the_bridge_is_a_problem(world, upstream):
    world.configure({"work": openai(upstream)}, port=upstream.port)
    assert any("points at the bridge itself" in each["message"] for each in await problems(world))


@pytest.mark.parametrize("service", ["anthropic", "openai"])
async def test_online_tries_a_services_key(world, upstream, service):
    base_url = upstream.origin if service == "anthropic" else upstream.base_url
    world.configure({"work": {"service": service, "base_url": base_url, "api_key_env": "KEY"}}, port=0)
    world.env["KEY"] = "sk-0123456789"
    assert (await world.cli("doctor", "--online")).code == 0
    upstream.models = status(401)
    assert "key was refused" in (await world.cli("doctor", "--online")).out
