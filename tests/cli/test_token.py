"""`onceway token`, and each token's usage and budget."""

import asyncio

import pytest

from onceway._core.clock import DAY
from onceway._core.wording import is_neutral
from tests.support.accounts import follow_remedy
from tests.support.cli import cli
from tests.support.upstream import say
from tests.support.world import World, commands_in, openai

pytestmark = pytest.mark.both_stores

# Only output has a price, so a request with `max_tokens` of N could cost N cents.
PRICES = [{"model": "m1", "input": "0", "output": "10000"}]


@pytest.fixture
async def world(tmp_path, upstream):
    providers = {
        "one": openai(upstream, prices=PRICES),
        "two": openai(upstream, prices=PRICES),
        "yuan": openai(upstream, prices=PRICES, currency="CNY"),
        "free": openai(upstream, price_list="free"),
        "unpriced": openai(upstream),
    }
    async with World(tmp_path, providers) as world:

        async def spend(token, cents, provider="one", text="hello"):
            usage = {"prompt_tokens": 5, "completion_tokens": cents, "total_tokens": 5 + cents}
            upstream.default = say("Yes.", usage=usage)
            return await world.chat(text, token=token, model=f"{provider}/m1", max_tokens=cents)

        world.spend = spend
        yield world


def a_dollar(cap="--cost-per-day"):
    return cap, "1", "--currency", "USD"


async def limits(run):
    (holder,) = (await run("token", "list", "--json")).json
    return {(cap["unit"], cap["name"]): cap["limit"] for cap in holder["caps"] if cap["limit"]}


async def test_tokens_are_managed_with_no_bridge_running(tmp_path):
    assert "no named token" in (await cli("token", "list", home=tmp_path)).out
    added = await cli("token", "add", "ada@lab", home=tmp_path)
    assert (len(added.out.split()), "cannot be shown again" in added.err) == (1, True)
    assert "is now revoked" in (await cli("token", "revoke", "ada@lab", home=tmp_path)).out
    assert "already" in (await cli("token", "revoke", "ada@lab", home=tmp_path)).out
    bob = (await cli("token", "add", "bob", "--json", home=tmp_path)).json["token"]
    listed = (await cli("token", "list", "--json", home=tmp_path)).json
    assert [(each["name"], bool(each["revoked_at"])) for each in listed] == [
        ("ada@lab", True),
        ("bob", False),
    ]
    async with World(tmp_path, {}) as world:
        for token, status in ((added.out.strip(), 401), (bob, 200)):
            assert (await world.call("GET", "/v1/models", token=token)).status == status


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (("add", "owner"), "home's own"),
        *((("add", name), "1 to 64") for name in ("", "Ada", "a b", "a:b", "a\n", "é", "\udcff", "a" * 65)),
        (("add", "ada"), "already"),
        (("add", "gone"), "revoked"),
        (("add", "new", "--cost-per-day", "lots"), "must be an amount"),
        (("add", "new", "--cost-per-day", "0.0000001"), "six decimals"),
        (("add", "new", "--cost-per-month", "1000001"), "six decimals"),
        (("add", "new", "--cost-per-day", "1"), "--currency CNY or --currency USD"),
        (("add", "new", "--currency", "USD"), "goes with"),
        (("budget", "ada"), "Give --cost-per-day"),
        (("budget", "gone", *a_dollar()), "is revoked"),
        (("budget", "nobody", *a_dollar()), "no token named nobody"),
        (("revoke", "owner"), "api-token"),
        (("revoke", "\udcff"), "not a token's name"),
    ],
)
async def test_bad_input_is_named_and_changes_nothing(tmp_path, words, complaint):
    for step in (("add", "ada"), ("add", "gone"), ("revoke", "gone")):
        await cli("token", *step, home=tmp_path)
    before = await cli("token", "list", "--json", home=tmp_path)
    result = await cli("token", *words, home=tmp_path)
    assert (result.code, result.out, complaint in result.err) == (1, "", True), result
    assert await cli("token", "list", "--json", home=tmp_path) == before


async def test_a_token_given_for_its_name_is_not_printed(world):
    ada = await world.add_token("ada")
    for command in ("add", "revoke"):
        result = await world.cli("token", command, ada)
        assert (result.code, ada in result.err) == (1, False)


async def test_a_currency_need_be_named_only_where_there_is_a_choice(tmp_path):
    async def run(*words):
        result = await cli(*words, home=tmp_path, env={"DEEPSEEK_API_KEY": "key"})
        assert result.code == 0, result
        return result

    await run("token", "add", "ada", "--cost-per-day", "5")
    await run("token", "budget", "ada", "--cost-per-month", "50")
    assert await limits(run) == {("CNY", "cost_per_day"): "5.00", ("CNY", "cost_per_month"): "50.00"}
    await run("token", "budget", "ada", *a_dollar())
    await run("token", "budget", "ada", "--cost-per-day", "none")
    assert await limits(run) == {("CNY", "cost_per_month"): "50.00"}


async def test_usage_is_each_tokens_own(world):
    ada, bob = await world.add_token("ada"), await world.add_token("bob")
    for token, cents, provider in ((ada, 10, "one"), (bob, 7, "one"), (ada, 20, "two"), (ada, 3, "yuan")):
        await world.spend(token, cents, provider)
    await world.restart()  # the next attempt folds these into the totals
    await world.spend(world.bridge.token, 1)
    await world.spend(bob, 1, text="again")
    groups = (await world.cli("usage", "--by", "token", "--json")).json["groups"]
    assert [(each["token"], each["currency"], each["cost"], each["requests"]) for each in groups] == [
        ("ada", "CNY", "0.03", 1),
        ("ada", "USD", "0.30", 2),
        ("bob", "USD", "0.08", 2),
        ("owner", "USD", "0.01", 1),
    ]
    for by in ("day", "model", "session", "turn"):
        for name, cost in (("bob", "0.08"), ("owner", "0.01")):
            (total,) = (await world.cli("usage", "--by", by, "--token", name, "--json")).json["totals"]
            assert total["cost"] == cost
    assert "no token named eve" in (await world.cli("usage", "--token", "eve")).err
    _, listed = (await world.cli("token", "list", "--json")).json
    assert ([each["cost"] for each in listed["usage"]], listed["caps"][0]["spent"]) == (["0.08"], "0.08")
    assert "0.30" in (await world.cli("token", "list")).out


@pytest.mark.parametrize(("cap", "window"), [("--cost-per-day", DAY), ("--cost-per-month", 30 * DAY)])
async def test_a_budget_spans_providers_binds_one_token_and_rolls(world, upstream, cap, window):
    ada, bob = await world.add_token("ada", *a_dollar(cap)), await world.add_token("bob", *a_dollar(cap))
    for token, provider in ((ada, "one"), (ada, "two"), (bob, "one"), (world.bridge.token, "one")):
        assert (await world.spend(token, 50, provider)).status == 200
    world.clock.advance(window - 1)
    refusal = await world.spend(ada, 1)
    assert (refusal.status, refusal.code, upstream.generations) == (400, "local_budget_exceeded", 4)
    assert "About 1.00 is spent" in refusal.error["message"]
    assert "within 1 minute" in refusal.error["message"]
    assert (await world.spend(ada, 1, "free")).status == 200
    world.clock.advance(1)
    assert (await world.spend(ada, 100)).status == 200


async def test_of_fifty_at_once_exactly_those_that_fit_are_sent(world, upstream):
    ada = await world.add_token("ada", *a_dollar())
    answers = await asyncio.gather(*(world.spend(ada, 10, ("one", "two")[n % 2], f"{n}") for n in range(50)))
    assert (upstream.generations, sum(each.code == "local_budget_exceeded" for each in answers)) == (10, 40)


async def test_a_cap_that_is_set_later_counts_what_was_spent(world):
    ada = await world.add_token("ada")
    await world.spend(ada, 95)
    await world.cli("token", "budget", "ada", *a_dollar())
    assert (await world.spend(ada, 6)).code == "local_budget_exceeded"
    assert (await world.spend(ada, 5)).status == 200


@pytest.mark.parametrize("name", ["ada", "network-team", "ci-503"])
@pytest.mark.parametrize("provider", ["one", "yuan", "unpriced"])
async def test_each_stop_names_one_command_that_moves_on(world, upstream, name, provider):
    token = await world.add_token(name, *a_dollar(), "--cost-per-month", "2")
    message = (await world.spend(token, 250, provider)).error["message"]
    (command,) = commands_in(message)
    assert (command[2] == name, upstream.generations) == (is_neutral(name), 0)
    await follow_remedy(world, message)
    assert (await world.spend(token, 250, provider)).status == 200


async def test_a_providers_cap_still_binds_every_token(world):
    ada = await world.add_token("ada", *a_dollar())
    await world.cli("budget", "set", "one", "--cost-per-day", "0.10")
    assert "onceway budget set one" in (await world.spend(ada, 11)).error["message"]
