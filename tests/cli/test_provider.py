"""`provider add`, `list` and `remove`, and `models`."""

import tomllib
from unittest.mock import Mock

import pytest

from onceway._app import kinds
from onceway._app.context import Context
from tests.support.cli import cli
from tests.support.upstream import ANSWER, Upstream, status
from tests.support.world import World, openai

KEY = "sk-a-key-that-must-never-be-shown"
URL = "http://127.0.0.1:9/v1"
WRITTEN = f"""\
# My settings
port = 0  # any

# The first
[providers.old]  # kept for the tests
kind = "openai"
# an aside
base_url = "{URL}"
budget.cost_per_day = "1"

[[providers.old.prices]]
model = "*"
input = "1"
output = "2"

# About the second
[providers.second]
kind = "openai"  # of course
base_url = "{URL}"

# [providers.later]
# kind = "local"
"""
LAYOUTS = {
    "tables": WRITTEN.encode(),
    "from Windows": b"\xef\xbb\xbf" + WRITTEN.replace("\n", "\r\n").encode(),
    "no last line end": WRITTEN.rstrip().encode(),
    "dotted": f'# Mine\nproviders.old.kind = "openai"\nproviders.old.base_url = "{URL}"\nport = 0\n'.encode(),
    "inline": f'# Mine\nproviders = {{ old = {{ kind = "openai", base_url = "{URL}" }} }}\n'.encode(),
    "one table": f'[providers]\n# Mine\nold = {{ kind = "openai", base_url = "{URL}" }}\n'.encode(),
    "apart": f'{WRITTEN}\n[diagnostics]\n# Mine\n[providers."old".budget]\n'.replace(
        "budget.cost", "#"
    ).encode(),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("onceway._providers.local.installed", lambda: False)
    return lambda *words, **options: cli("provider", *words, home=tmp_path, **options)


def loaded(home, **env):
    return Context({"ONCEWAY_HOME": str(home), **env}, None)


def comments(data):
    return [line for line in data.decode("utf-8-sig").splitlines() if line.startswith("#")]


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_adding_and_removing_keep_the_comments_and_the_rest(run, tmp_path, layout):
    (path := tmp_path / "config.toml").write_bytes(before := LAYOUTS[layout])
    earlier = loaded(tmp_path).config.providers
    assert (await run("add", "new.one", "--base-url", URL, "--model", "m1")).code == 0
    providers = loaded(tmp_path).config.providers
    assert providers == {**earlier, "new.one": providers["new.one"]}
    assert providers["new.one"].models == ("m1",)
    assert (await run("remove", "old")).code == 0
    assert loaded(tmp_path).config.providers == {
        name: each for name, each in providers.items() if name != "old"
    }
    after = path.read_bytes()
    assert comments(after) == comments(before)
    assert (after[:3], after.count(b"\r\n") == after.count(b"\n")) == (before[:3], b"\r\n" in before)


@pytest.mark.parametrize("key", [KEY, "a'b\"c\\n#d$e${F}"])
@pytest.mark.parametrize("typed", ["{}", "\ufeff {}\r\n"])
async def test_a_key_goes_to_the_private_file_alone(run, tmp_path, key, typed):
    (tmp_path / ".env").write_text("# mine\nOTHER=1")
    added = await run("add", "my-work", "--base-url", URL, "--key-stdin", stdin=typed.format(key))
    listed = await run("list", "--json")
    assert dict(loaded(tmp_path).saved_env) == {"OTHER": "1", "MY_WORK_API_KEY": key}
    assert ((tmp_path / ".env").stat().st_mode & 0o777, "# mine" in (tmp_path / ".env").read_text()) == (
        0o600,
        True,
    )
    assert [(each["name"], each["api_key_env"], each["key_set"]) for each in listed.json] == [
        ("my-work", "MY_WORK_API_KEY", True)
    ]
    assert key not in added.out + added.err + (await run("list")).out + (tmp_path / "config.toml").read_text()


@pytest.mark.parametrize(
    ("words", "table"),
    [
        ("groq", {"service": "groq"}),
        ("fast --service groq", {"service": "groq"}),
        ("groq --service cerebras", {"service": "cerebras"}),
        (f"ollama --base-url {URL}", {"service": "ollama", "base_url": URL}),
        ("fast --base-url https://api.groq.com/openai/v1", {"base_url": "https://api.groq.com/openai/v1"}),
        ("deepseek", {"kind": "deepseek-api"}),
        ("mistral --kind mistral-web", {"kind": "mistral-web"}),
        ("qwen-web", {"kind": "qwen-web"}),
    ],
)
async def test_the_name_or_the_address_tells_what_the_flags_leave_open(run, tmp_path, words, table):
    assert (await run("add", *words.split())).code == 0
    assert tomllib.loads((tmp_path / "config.toml").read_text()) == {"providers": {words.split()[0]: table}}


async def test_at_a_terminal_a_services_key_is_asked_for_and_goes_to_its_usual_variable(
    run, tmp_path, monkeypatch
):
    monkeypatch.setattr("getpass.getpass", lambda _: KEY)
    done = await run("add", "groq", stdin=Mock(isatty=lambda: True))
    assert (dict(loaded(tmp_path).saved_env), KEY in done.out + done.err) == ({"GROQ_API_KEY": KEY}, False)


async def test_a_second_key_never_replaces_the_first_or_hides_behind_the_environment(run, tmp_path):
    await run("add", "mine", "--kind", "deepseek-api", "--key-stdin", stdin="first-key")
    await run("add", "team", "--kind", "deepseek-api", "--key-stdin", stdin="second-key")
    context = loaded(tmp_path)
    keys = {name: context.env[each.api_key_env] for name, each in context.config.providers.items()}
    assert keys == {"mine": "first-key", "team": "second-key"}
    flags = ("--base-url", URL, "--api-key-env", "SET", "--key-stdin")
    refused = await run("add", "third", *flags, stdin="third-key", env={"SET": "another"})
    assert (refused.code, "already stands for another key" in refused.err) == (1, True)


@pytest.mark.parametrize(
    ("words", "stdin", "said"),
    [
        (["old", "--base-url", URL], "", "already has a provider named old"),
        (["new"], "", "Say what new is"),
        (["a b", "--base-url", URL], "", "may hold only letters"),
        (["new", "--kind", "nonsense"], "", "must be one of"),
        (["new", "--service", "nonsense"], "", "must be one of"),
        (["new", "--kind", "openai"], "", "base_url"),
        (["new", "--base-url", "http://a.example/v1"], "", "only on loopback"),
        (["new", "--base-url", f"https://me:{KEY}@a.example"], "", "no user name"),
        (["new", "--base-url", URL, "--api-key-env", KEY], "", "not the key itself"),
        (["new", "--base-url", URL, "--key-stdin"], "", "No key was given"),
        (["new", "--base-url", URL, "--key-stdin"], f"{KEY} and more", "one word"),
        (["new", "--kind", "qwen-web", "--key-stdin"], KEY, "takes no key"),
    ],
)
async def test_what_would_not_load_is_named_and_changes_nothing(run, tmp_path, words, stdin, said):
    (tmp_path / "config.toml").write_text(WRITTEN)
    done = await run("add", *words, stdin=stdin)
    assert (done.code, said in done.err, KEY in done.out + done.err) == (1, True, False)
    assert ((tmp_path / "config.toml").read_text(), (tmp_path / ".env").exists()) == (WRITTEN, False)


async def test_a_provider_that_was_on_by_itself_stays_on_and_can_be_removed(run, tmp_path):
    env = {kinds.DEEPSEEK_KEY: KEY}
    await run("add", "work", "--base-url", URL, env=env)
    assert list(loaded(tmp_path, **env).config.providers) == ["deepseek-api", "work"]
    for name in ("work", "deepseek-api"):
        assert (await run("remove", name, env=env)).code == 0
    assert not loaded(tmp_path, **env).config.providers
    assert "It has: deepseek-api." in (await run("remove", "work")).err


async def test_a_provider_that_a_name_leads_to_stays(run, tmp_path):
    (tmp_path / "config.toml").write_text(text := f'{WRITTEN}[models.smart]\ntargets = ["old/m1"]\n')
    assert "old is a target of smart" in (await run("remove", "old")).err
    assert (tmp_path / "config.toml").read_text() == text


async def test_a_running_bridge_follows(tmp_path, upstream):
    async with World(tmp_path, {"work": openai(upstream)}) as world, Upstream(["m2"]) as other:
        await world.cli("provider", "add", "second", "--base-url", other.base_url, "--key-stdin", stdin=KEY)
        assert (await world.chat(model="m2")).text == ANSWER
        assert other.headers[0]["Authorization"] == f"Bearer {KEY}"
        for name in ("work", "second"):
            assert (await world.cli("provider", "remove", name)).err == ""
        assert (await world.chat()).code == "model_not_found"
        lacking = await world.cli("provider", "add", "third", "--base-url", URL, "--api-key-env", "UNSET")
        assert "keeps its earlier settings" in lacking.err
    assert "third" in tomllib.loads((tmp_path / "config.toml").read_text())["providers"]


@pytest.mark.parametrize("running", [True, False])
async def test_models_gives_each_with_its_provider_window_and_price(tmp_path, upstream, running):
    prices = [{"model": "m1", "input": "1.5", "output": "4", "cache_hit": "0.1"}]
    upstream.models = status(401)
    providers = {
        "work": openai(upstream, models=["m1", "m2"], context_window=32_000, prices=prices),
        "twin": openai(upstream),
        "refusing": {"kind": "openai", "base_url": upstream.base_url},
    }
    world = World(tmp_path, providers)
    if running:
        await world.start()
    listed, shown = await world.cli("models", "--json"), await world.cli("models")
    if running:
        await world.stop()
    found = {each["id"]: (each["provider"], each["context_window"], each["price"]) for each in listed.json}
    price = {"input": "1.50", "cache_hit": "0.10", "output": "4.00", "currency": "USD"}
    assert found == {
        "work/m1": ("work", 32_000, {**price, "tariff": "flat", "source": "config"}),
        "m2": ("work", 32_000, None),
        "twin/m1": ("twin", None, None),
    }
    assert "work/m1 work 32,000 1.50 0.10 4.00 USD" in " ".join(shown.out.split())
    assert ("No model came from refusing" in shown.err, upstream.generations) == (True, 0)
