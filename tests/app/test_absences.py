"""What a newcomer's slips in the config look like from the commands."""

from tests.support.upstream import status
from tests.support.world import World, openai


async def test_a_mistyped_target_is_named_by_each_command_that_can_know(tmp_path, upstream):
    upstream.models = [{"id": "sonnet"}, {"id": "qwen:latest"}]
    targets = ["work/sonet", "work/qwen", "work/sonnet"]
    providers = {"work": {"kind": "openai", "base_url": upstream.base_url}}
    world = World(tmp_path / "home", providers, models={"smart": {"targets": targets}})
    world.env["HOME"] = str(tmp_path)
    await world.start()
    results = [await world.cli(*words) for words in (["models"], ["setup", "codex"], ["doctor", "--online"])]
    await world.stop()
    said = "work/sonet, a target of smart, is not on offer, so it is skipped. Did you mean work/sonnet?"
    for result in results:
        text = " ".join((result.out + result.err).split())
        assert (said in text, text.count("is skipped")) == (True, 1)
    assert [result.code for result in results] == [0, 0, 1]


async def test_a_refused_key_leads_to_the_place_that_holds_it(tmp_path, upstream):
    upstream.models = status(401)
    world = World(tmp_path, {"work": {"kind": "openai", "base_url": upstream.base_url, "api_key_env": "KEY"}})
    world.env["KEY"] = "sk-stale-0123456789"
    assert "`onceway doctor --online` says why" in (await world.cli("models")).err
    assert "Set KEY to a valid key in your shell" in (await world.cli("doctor", "--online")).out


async def test_a_mistyped_provider_gets_a_guess(tmp_path, upstream):
    world = World(tmp_path, {"anthropic": openai(upstream)})
    result = await world.cli("budget", "set", "antropic", "--cost-per-day", 5)
    assert (result.code, result.err.endswith("Did you mean anthropic?\n")) == (1, True)
