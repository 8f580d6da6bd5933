"""Plug-ins as the bridge finds them, the broken ones above all."""

import asyncio
import itertools
import sys
import textwrap

import pytest

from onceway._providers.plugins import adapter, loading
from tests.support.clock import until
from tests.support.process import ServedWorld
from tests.support.upstream import ANSWER
from tests.support.world import HOLDING, RECOVERING, TOOLS, World, openai

KEY = "key-for-the-plug-in-58213"
PLUGIN = """
import asyncio, sys
from onceway.providers import *
seen = []
{top}
class Base(Provider):
    async def models(self):
        return [Model("p1", context_window=4096, max_output=100)]
    async def generate(self, request):
        seen.append((self.setup, request))
        yield Text("From the plug-in.")
        yield Finished(usage=Usage(input_tokens=3, output_tokens=4))
class Plug(Base):
{body}
"""
NUMBERS = itertools.count()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes a package as pip would. Returns a function that gives its module, once that is imported."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)

    def write(body="pass", *, top="", kind="plug", name="Plug", package="acme-plug"):
        module = f"plug_{next(NUMBERS)}"
        body = textwrap.indent(textwrap.dedent(body), "    ")
        (site / f"{module}.py").write_text(PLUGIN.format(top=top, body=body))
        (info := site / f"{package.replace('-', '_')}-1.0.dist-info").mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[onceway.providers]\n{kind} = {module}:{name}\n")
        return lambda: sys.modules[module]

    return write


def generating(*lines):
    return "async def generate(self, request):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.fixture
def with_plugin(tmp_path, upstream):
    def world(**settings):
        providers = {"work": openai(upstream), "mine": {"kind": "plug", **HOLDING, **settings}}
        models = {"smart": {"targets": ["mine/p1", "work/m1"]}}
        return World(tmp_path / "home", providers, env={"PLUG_KEY": KEY}, model="mine/p1", models=models)

    return world


async def everywhere(world):
    """What `doctor`, `status` and `provider list` say."""
    results = [await world.cli(*words) for words in (["doctor"], ["status"], ["provider", "list"])]
    return [" ".join((each.out + each.err).split()) for each in results]


async def test_one_that_is_installed_and_added_while_the_bridge_runs_is_listed_probed_and_served(
    world, install
):
    module = install(top="print('a banner')")
    added = await world.cli("provider", "add", "mine", "--kind", "plug", "--key-stdin", stdin=KEY)
    assert (added.code, "failed" in added.err) == (0, False)
    offers = {each["id"]: each["context_window"] for each in (await world.cli("models", "--json")).json}
    assert offers["p1"] == 4096
    assert (await world.cli("probe", "mine", "--json")).code == 0
    assert "lists 1 model" in (await world.cli("doctor", "--online")).out

    body = {
        "model": "p1",
        "max_tokens": 9,
        "system": "Be brief.",
        "messages": [{"role": "user", "content": "Hi"}],
    }
    answer = await world.call("POST", "/v1/messages", body)
    assert answer.json["content"] == [{"type": "text", "text": "From the plug-in."}]
    ((setup, request),) = module().seen
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert (setup.api_key, request) == (KEY, {"model": "p1", "messages": messages, "max_tokens": 9})

    assert (await world.cli("budget", "set", "mine", "--generations-per-session", "5")).code == 0
    probed = await world.cli("probe", "mine", "--generate")
    assert len(module().seen) == 2, probed


async def test_variables_in_its_options_are_filled_in_and_kept_secret(install, with_plugin):
    install(generating("yield Refused('other', 'no: ' + self.setup.options['auth']['keys'][0])"))
    async with with_plugin(options={"auth": {"keys": ["${PLUG_KEY}"]}, "pin": "plain-secret"}) as world:
        answer = await world.chat()
        shown = (await world.cli("show", (await world.attempts())[0]["id"], "--full")).out
    assert "no: [redacted]" in answer.error["message"]
    assert (KEY in shown, "plain-secret" in shown) == (False, False)
    world.env.pop("PLUG_KEY")
    assert "needs PLUG_KEY for its `options`" in " ".join((await world.cli("doctor")).out.split())


async def test_a_model_that_writes_only_text_is_given_a_prompt_format(install, with_plugin):
    call = '<tool_call>\\n{"name": "read", "arguments": {"path": "a"}}\\n</tool_call>'
    install(generating("assert 'tools' not in request", f"yield Text('{call}')", "yield Finished()"))
    async with with_plugin(tools="hermes") as world:
        assert (await world.chat(tools=TOOLS)).calls == [("read", {"path": "a"})]
        assert (await world.attempts())[0]["usage"] is None


@pytest.mark.parametrize(
    ("broken", "named"),
    [
        ({"top": "import not_installed"}, "No module named 'not_installed'"),
        ({"top": "sys.exit(3)"}, "Its import raised SystemExit"),
        ({"top": "def ("}, "SyntaxError"),
        ({"name": "Absent"}, "AttributeError"),
        ({"name": "seen"}, "is no subclass"),
        ({"name": "Provider"}, "lacks generate and models"),
        ({"body": generating("return 1")}, "no async generator"),
        (
            {"body": "def __init__(self, setup):\n    sys.exit(setup.api_key)"},
            "constructor raised SystemExit",
        ),
        (None, "from acme-plug and other-plug"),
    ],
)
async def test_one_that_cannot_start_is_named_and_stops_nothing_else(
    install, with_plugin, caplog, broken, named
):
    install(**broken or {})
    if not broken:
        install(package="other-plug")
    async with with_plugin(api_key_env="PLUG_KEY") as world:
        assert (await world.chat(model="m1")).text == ANSWER
        assert (await world.chat(model="smart")).text == ANSWER
        stop = await world.chat()
        assert (stop.status, "The plug-in `plug` is broken" in stop.error["message"]) == (400, True)
        status = (await world.cli("status")).out
    listed = await world.cli("provider", "list")
    for said in (caplog.text, status, listed.err):
        assert (named in said, "acme-plug" in said, KEY in said) == (True, True, False)


async def test_every_command_names_it_and_a_reload_tries_it_again(install, with_plugin):
    install(top="raise OSError('no licence')")
    async with with_plugin() as world:
        assert ["no licence" in said for said in await everywhere(world)] == [True] * 3
        assert "no licence" in (await world.cli("probe", "mine")).out
        install()
        (world.home / ".env").write_text("ANY=1")
        assert (await world.chat()).text == "From the plug-in."
        assert (await world.cli("status", "--json")).json["broken_plugins"] == []


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        (["raise KeyError(request['messages'])", "yield"], "raised KeyError at plug_"),
        (["yield Text('a')", "sys.exit()"], "raised SystemExit"),
        (["raise asyncio.CancelledError", "yield"], "raised CancelledError"),
        (["yield Call('read', '{}')"], "ended without a Finished"),
        (["yield request['messages']"], "gave a list"),
        (["yield Text(None)"], "Text with a wrong `text`"),
        (["yield Text(each for each in 'ab')"], "Text with a wrong `text`"),
        (["yield Call('read', request)"], "Call with a wrong `arguments`"),
        (["yield Finished(str(request))"], "Finished with a wrong `reason`"),
        (["yield Finished(usage=Usage(input_tokens='3'))"], "wrong `usage.input_tokens`"),
    ],
)
async def test_one_that_breaks_the_protocol_is_named_and_its_attempt_is_unknown(
    install, with_plugin, caplog, lines, named
):
    install(generating(*lines))
    async with with_plugin() as world:
        assert (await world.chat("private words", tools=TOOLS)).code == "outcome_unknown"
        assert [(each["state"], each["usage"]) for each in await world.attempts()] == [("unknown", None)]
        assert (await world.chat(model="m1")).text == ANSWER
        status = (await world.cli("status")).out
    assert (named in caplog.text, named in status, "private" in caplog.text + status) == (True, True, False)


@pytest.mark.parametrize(
    "lines", [["yield Text('Half')", "yield Refused('busy')"], ["while True: yield Text('x' * 2**20)"]]
)
async def test_what_has_begun_and_does_not_finish_keeps_its_reservation(install, with_plugin, lines):
    install(generating(*lines))
    prices, budget = [{"model": "p1", "input": "0", "output": "10000"}], {"cost_per_day": "1.50"}
    async with with_plugin(prices=prices, budget=budget) as world:
        assert (await world.chat()).code == "outcome_unknown"
        assert (await world.chat("another")).code == "local_budget_exceeded"


async def test_a_fault_falls_back_and_is_forgotten_after_a_good_reply(install, with_plugin):
    install(generating("seen.append(1)", "assert len(seen) > 1", "yield Text('Well.')", "yield Finished()"))
    async with with_plugin(**RECOVERING) as world:
        world.clock.hurry = True
        assert (await world.chat(model="smart")).text == ANSWER
        assert (await world.cli("status", "--json")).json["broken_plugins"]
        assert (await world.chat()).text == "Well."
        assert not (await world.cli("status", "--json")).json["broken_plugins"]


async def test_cancel_closes_a_generator_that_never_waits(install, with_plugin):
    module = install(
        generating("try:", "    while True: seen.append(1); yield Text('')", "finally:", "    seen.clear()")
    )
    async with with_plugin() as world:
        asking = asyncio.create_task(world.chat())
        await until(lambda: module().seen)
        await world.bridge.engine.cancel(next(iter(world.bridge.engine.running)).step)
        assert ((await asking).code, module().seen) == ("cancelled", [])


async def test_a_list_of_models_that_never_comes_holds_up_others_once(install, with_plugin, monkeypatch):
    monkeypatch.setattr(adapter, "_PATIENCE", 0.01)
    install(
        "async def models(self):\n    await asyncio.Event().wait()\nasync def close(self):\n    sys.exit()"
    )
    async with with_plugin() as world:
        assert (await world.chat(model="m1")).text == ANSWER
        monkeypatch.setattr(adapter, "_PATIENCE", 1000)
        world.clock.advance(60)
        assert (await world.chat("again", model="m1")).text == ANSWER
        assert "`models` raised TimeoutError" in (await world.cli("status")).out


async def test_with_no_bridge_doctor_says_why_it_gave_no_models(install, with_plugin):
    install("async def models(self):\n    raise ConnectionError")
    assert "`models` raised ConnectionError" in (await with_plugin().cli("doctor", "--online")).out


async def test_an_import_that_hangs_is_given_up(install, with_plugin, monkeypatch, caplog):
    monkeypatch.setattr(loading, "_IMPORT_SECONDS", 0.05)
    module = install(top="import threading; go = threading.Event(); go.wait()")
    async with with_plugin() as world:
        assert (await world.chat(model="m1")).text == ANSWER
    await until(lambda: hasattr(module(), "go"))
    module().go.set()
    assert "did not end" in caplog.text


async def test_those_that_the_config_does_not_use_are_named_too(install, tmp_path, upstream):
    install(top="print('a banner'); sys.exit(1)")
    install(kind="openai", package="shadow")
    install(kind="no equals sign\nx", package="damaged")
    world = ServedWorld(
        tmp_path / "home", {"work": openai(upstream)}, env={"PYTHONPATH": str(tmp_path / "site")}
    )
    async with world:
        assert (await world.chat()).text == ANSWER
        await until(lambda: "acme-plug" in world.log)
        assert len((await world.cli("status", "--json")).json["broken_plugins"]) == 2
        assert (await world.cli("doctor")).code == 0
        for said in (world.log, *await everywhere(world)):
            assert "`openai`, from shadow, has failed. That kind is built in" in said
            assert "`plug`, from acme-plug, has failed. Its import raised SystemExit" in said


async def test_a_kind_that_nothing_gives_is_a_bad_setting_which_lists_the_plug_ins(install, with_plugin):
    install(kind="plugg")
    refused = await with_plugin().cli("models")
    assert (refused.code, '"plugg". Or install the plug-in' in refused.err) == (1, True)
