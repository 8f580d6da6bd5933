"""`init`. It is only ever aimed at servers that the test has started."""

import io
import re
import socket
import stat

import pytest

from onceway._app import config, first_config
from onceway._app.context import Context
from tests.support.cli import cli
from tests.support.upstream import Upstream, status

KEY = "sk-a'b$c#d\\0123456789"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def home(tmp_path):
    return tmp_path / "new home"


@pytest.fixture
def init(tmp_path, home, monkeypatch):
    monkeypatch.setattr("onceway._providers.local.extra._MODULES", ("not_installed",))

    def run(*flags, ollama=0, llamacpp=0, port=0, env=None, stdin=""):
        ports = ("--port", port, "--ollama-port", ollama, "--llamacpp-port", llamacpp)
        return cli("init", *ports, *flags, home=home, env={"HOME": str(tmp_path), **(env or {})}, stdin=stdin)

    return run


def loaded(home):
    return Context({"ONCEWAY_HOME": str(home)}, None)


async def test_what_it_finds_is_turned_on(init, home, upstream, monkeypatch):
    monkeypatch.setattr("onceway._providers.local.extra._MODULES", ())
    async with Upstream(["a", "b"]) as other:
        done = await init("--yes", ollama=upstream.port, llamacpp=other.port, env={"DEEPSEEK_API_KEY": KEY})
        assert list(loaded(home).config.providers) == ["deepseek-api", "ollama", "llamacpp", "local"]
        assert f"llama.cpp at {other.base_url}, with 2 models" in done.out
        assert (upstream.lookups, upstream.generations) == (["/v1/models"], 0)
    assert stat.S_IMODE((home / "config.toml").stat().st_mode) == 0o600
    assert KEY not in done.out + done.err + (home / "config.toml").read_text()
    assert not (home / ".env").exists()


async def test_each_service_whose_key_is_set_is_proposed(init, home, monkeypatch):
    monkeypatch.setattr("getpass.getpass", pytest.fail)
    keys = {"GROQ_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY, "AZURE_OPENAI_API_KEY": KEY, "XAI_API_KEY": " "}
    done = await init(env=keys, stdin=Terminal())
    assert list(loaded(home).config.providers) == ["anthropic", "groq"]
    assert '# service = "azure"' in (text := (home / "config.toml").read_text())
    assert ("Found a key in GROQ_API_KEY." in done.out, KEY in done.out + text) == (True, False)


async def test_with_nothing_there_it_turns_nothing_on_and_says_what_to_do(init, home):
    done = await init("--yes")
    assert (done.code, loaded(home).config.providers) == (0, {})
    assert "No provider is on yet" in done.out
    assert re.findall(r"^  onceway (serve|setup \S+)", done.out, re.MULTILINE) == ["serve", "setup harness"]


@pytest.mark.parametrize(
    "answer",
    [
        status(200, "<html>"),
        status(200, {"data": 1}),
        status(401),
        status(500, {"data": []}),
        status(200, b"\xff"),
    ],
)
async def test_some_other_server_on_the_port_is_no_provider(init, home, upstream, answer):
    upstream.models = answer
    assert (await init(llamacpp=upstream.port)).code == 0
    assert loaded(home).config.providers == {}


async def test_a_redirect_is_not_followed(init, upstream):
    async with Upstream() as other:
        upstream.models = status(307, headers={"Location": f"{other.base_url}/models"})
        await init(ollama=upstream.port)
        assert other.lookups == []


async def test_a_server_without_a_model_is_on_and_said_to_be_empty(init, home, upstream):
    upstream.models = status(200, {"data": None})
    assert "with no model yet" in (await init(ollama=upstream.port)).out
    assert list(loaded(home).config.providers) == ["ollama"]


async def test_each_client_that_is_there_gets_its_command(init, tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / "codex").touch(mode=0o755)
    done = await init(env={"PATH": str(tmp_path)})
    assert re.findall(r"onceway setup (\S+)", done.out) == ["codex", "claude-code"]


async def test_a_config_is_replaced_only_with_force_and_then_kept(init, home):
    home.mkdir()
    (home / "config.toml").write_bytes(mine := b"\xef\xbb\xbfport = 0 # mine\r\n")
    assert "stays as it is" in (await init("--yes")).out
    assert (home / "config.toml").read_bytes() == mine
    await init("--force")
    assert [path.read_bytes() for path in home.glob("*.bak")] == [mine]
    assert (home / "config.toml").read_bytes() != mine


async def test_a_typed_key_is_kept_privately_beside_the_other_variables(init, home, monkeypatch):
    home.mkdir()
    (home / ".env").write_bytes(b"\xef\xbb\xbfDEEPSEEK_API_KEY=\r\nOTHER=1")
    monkeypatch.setattr("getpass.getpass", lambda _: f" {KEY} ")
    done = await init(stdin=Terminal())
    assert (loaded(home).env["DEEPSEEK_API_KEY"], loaded(home).env["OTHER"]) == (KEY, "1")
    assert list(loaded(home).config.providers) == ["deepseek-api"]
    assert (stat.S_IMODE((home / ".env").stat().st_mode), KEY in done.out + done.err) == (0o600, False)


async def test_a_key_with_a_blank_in_it_writes_nothing(init, home, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda _: "sk-two words")
    assert ((await init(stdin=Terminal())).code, list(home.iterdir())) == (1, [])


async def test_with_yes_nothing_is_asked(init, monkeypatch):
    monkeypatch.setattr("getpass.getpass", pytest.fail)
    assert (await init("--yes", stdin=Terminal())).code == 0


async def test_a_busy_port_is_passed_over(init, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is busy" in (await init(port=port)).err
    assert loaded(home).config.port > port


def test_whatever_is_in_comments_loads_once_it_is_uncommented(home):
    text = re.sub(r"(?m)^(# )+(?=\[|[\w.]+ = )", "", first_config.config(0, (), {}))
    providers = config.parse(text, {}, home).providers
    assert list(providers) == ["deepseek-api", "ollama", "llamacpp", "local", "deepseek"]
    assert providers["ollama"].tools == "hermes"
