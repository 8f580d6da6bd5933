import json
import subprocess
import sys

import pytest

from onceway._cli.main import _COMMANDS
from tests.support.cli import cli
from tests.support.markup import BROKEN, GOOD
from tests.support.upstream import say, status
from tests.support.world import TOOLS, World

pytestmark = pytest.mark.both_stores


@pytest.mark.parametrize(
    "command", [*_COMMANDS, "budget set", "budget reset", "history import", "setup harness"]
)
async def test_each_command_has_help_with_an_example(tmp_path, command):
    result = await cli(*command.split(), "--help", home=tmp_path)
    assert result.code == 0
    assert f"onceway {command}" in " ".join(result.out.partition("Example")[2].split())


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("nonsense", "Unknown command"),
        ("show nothing", "no attempt nothing"),
        ("release nöthing", "no attempt"),
        ("recheck nothing", "no attempt"),
        ("continue nothing", "no attempt"),
        ("resume nobody", "No account provider named nobody"),
        ("history import", "Give either"),
        ("attempts --limit 0", "--limit"),
        ("decode missing.txt", "missing.txt"),
        ("status --env-file missing.env", "missing.env"),
        ("setup codex --undo --home ~nobody-at-all", "unknown user"),
        ("setup harness --undo --home ~nobody-at-all", "unknown user"),
        ("userscript --output ~nobody-at-all/scripts", "unknown user"),
        ("history import bcd --archive-root ~nobody-at-all", "unknown user"),
    ],
)
async def test_a_failure_is_a_message_and_a_status(tmp_path, command, said):
    result = await cli(*command.split(), home=tmp_path)
    assert result.code
    assert said in result.err


@pytest.mark.parametrize(
    ("command", "config", "said"),
    [
        ("status", "port = " + "1" * 5000, "too long"),
        ("status", "port = " + "[" * 5000, "nested too deeply"),
        ("prune --yes", '[providers.a]\nkind = "qwen-web"\narchive_root = "~nobody-at-all"', "unknown user"),
        ("doctor", '[providers.a]\nkind = "gemini-cli"\ncommand = "~nobody-at-all/agy"', "unknown user"),
    ],
    ids=["digits", "nesting", "archive_root", "command"],
)
async def test_an_odd_config_is_a_message_too(tmp_path, command, config, said):
    (tmp_path / "config.toml").write_text(config)
    result = await cli(*command.split(), home=tmp_path, env={"HOME": str(tmp_path)})
    assert (result.code, said in result.out + result.err) == (1, True)


async def test_attempts_lists_the_journal_newest_first(world, upstream):
    upstream.script(say("Hi."), status(401, {"error": {"message": "bad \x1b[31m key"}}))
    first, second = await world.chat("a"), await world.chat("b", prompt_cache_key="\x1b]0;title\x07[bold]")
    newest, oldest = (await world.cli("attempts", "--json")).json
    assert (newest["id"], newest["state"], newest["code"], newest["usage"]) == (
        second.attempt,
        "refused",
        "upstream_failure",
        None,
    )
    assert {key: oldest[key] for key in ("id", "provider", "model", "purpose", "code", "cost")} == {
        "id": first.attempt,
        "provider": "work",
        "model": "m1",
        "purpose": "answer",
        "code": None,
        "cost": None,
    }
    assert oldest["usage"] == {
        "input_tokens": 10,
        "cache_hit_tokens": None,
        "cache_write_tokens": None,
        "output_tokens": 5,
        "reasoning_tokens": None,
    }
    assert first.attempt in (await world.cli("attempts", "--state", "accepted")).out
    shown = (await world.cli("show", second.attempt, "--full")).out
    assert ("HTTP 401: bad" in shown, "[bold]" in shown, "\x1b" in shown) == (True, True, False)


@pytest.fixture
def tools(tmp_path):
    (path := tmp_path / "tools.json").write_text(json.dumps({"tools": TOOLS}), encoding="utf-8-sig")
    return path


async def test_decode_shows_the_calls_of_a_file_or_of_stdin(tmp_path, tools):
    (file := tmp_path / "reply.txt").write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    for arguments in ([file, "--tools", tools], ["--tools", tools], ["-"], []):
        result = await cli("decode", *arguments, "--json", home=tmp_path, stdin=GOOD)
        (call,) = result.json["calls"]
        assert (result.code, call["name"], json.loads(call["arguments"])) == (0, "read", {"path": "a.py"})


async def test_decode_keeps_to_the_terms_of_a_whole_request(tmp_path, tools):
    reply = '<think>Hm.</think>{"name": "read", "parameters": {"path": "a.py"}}'
    for terms, calls in [
        ({}, 1),
        ({"tool_choice": "none"}, 0),
        ({"response_format": {"type": "json_object"}}, 0),
    ]:
        tools.write_text(json.dumps({"tools": TOOLS, **terms}))
        found = (await cli("decode", "--tools", tools, "--json", home=tmp_path, stdin=reply)).json
        assert (found["reasoning"], len(found["calls"]), bool(found["text"])) == ("Hm.", calls, not calls)


async def test_decode_shows_where_and_why_a_reply_fails(tmp_path, tools):
    result = await cli("decode", "--tools", tools, home=tmp_path, stdin=f"Text.\n{BROKEN}")
    assert result.code == 1
    assert all(
        part in result.out
        for part in ("schema", '"path" is a required property', "At line 3, column 21", "^")
    )
    assert (await cli("decode", home=tmp_path, stdin=GOOD[:90])).code == 1


async def test_decode_prints_an_accepted_reply_with_its_rules_and_no_terminal_escape(tmp_path):
    reply = f"Look.\x1b[2J\n{GOOD.replace('｜', '|')}"
    result = await cli("decode", home=tmp_path, stdin=reply)
    assert result.out.splitlines()[:3] == [
        "Accepted, with 1 call.",
        '  read {"path":"a.py"}',
        "Rules used: other-marker",
    ]
    assert (result.code, "Look." in result.out, "\x1b" in result.out) == (0, True, False)


async def test_decode_rejects_a_whole_call_that_the_output_limit_ended(tmp_path):
    result = await cli("decode", "--finish", "length", "--json", home=tmp_path, stdin=GOOD)
    assert (result.code, result.json["accepted"], result.json["code"]) == (1, False, "invalid_tool_response")
    assert (result.json["offset"], result.json["line"]) == (len(GOOD), 5)


@pytest.mark.parametrize(
    ("reply", "offered", "said"),
    [
        (GOOD.encode("utf-16"), "[]", "not UTF-8"),
        (b"x" * (8 * 2**20 + 1), "[]", "8 MiB"),
        (b"x", "[", "does not hold a list of tools"),
        (b"x", '[{"name": "read"}]', "tools[0].function"),
    ],
    ids=["utf-16", "large", "broken tools", "tools in another form"],
)
async def test_decode_names_what_it_cannot_read(tmp_path, tools, reply, offered, said):
    tools.write_text(offered)
    result = await cli("decode", "--tools", tools, home=tmp_path, stdin=reply)
    assert (result.code, result.out) == (1, "")
    assert said in result.err


@pytest.mark.parametrize("command", ["prune", "decode"])
def test_a_closed_stdin_is_no_traceback(tmp_path, command):
    line = ["sh", "-c", f'"$0" -m onceway {command} <&-', sys.executable]
    result = subprocess.run(line, env={"ONCEWAY_HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)


@pytest.mark.parametrize("command", ["attempts --provider", "usage --provider", "continue --session"])
async def test_a_name_that_is_not_utf8_matches_nothing(tmp_path, command):
    result = await cli(*command.split(), "\udcff", home=tmp_path)
    assert (result.code, result.out.split()[0] in ("No", "There")) == (0, True)


def test_a_fault_of_its_own_is_named_without_a_traceback_or_its_words():
    program = "from onceway._cli import main; main.run = lambda *_: {}['PRIVATE']; main.main()"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), "PRIVATE" in result.stderr) == (1, 1, False)
    assert "KeyError, in main" in result.stderr


async def test_the_admin_tokens_file_may_be_in_a_folder_that_is_not_there_yet(tmp_path):
    env = {"BRIDGE_BUDGET_TOKEN_FILE": "session/budget-token", "ONCEWAY_ADMIN_TOKEN": ""}
    async with World(tmp_path, env=env) as world:
        token = (tmp_path / "session" / "budget-token").read_text().strip()
        assert (await world.call("GET", "/admin/budget", token=token)).status == 200


@pytest.mark.parametrize("code", [400, 401])
async def test_show_does_not_send_its_reader_to_itself(world, upstream, code):
    upstream.script(status(code))
    stop = await world.chat()
    shown, itself = (await world.cli("show", stop.attempt)).out, f"`onceway show {stop.attempt}`"
    assert (itself in stop.error["message"], itself in shown) == (True, False)
    assert "Nothing was generated" in " ".join(shown.split())
