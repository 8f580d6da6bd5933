import re
import sys
import tomllib
from decimal import Decimal

import pytest

from onceway._accounts import allowances
from onceway._app import config
from onceway._providers.allowance import PRESETS
from tests.support.books import Journal
from tests.support.cli import cli
from tests.support.clock import FakeClock

API = '[providers.official]\nkind = "deepseek-api"\n'
ACCOUNT = '[providers.deepseek]\nkind = "deepseek-web"\n'
OTHER = '[providers.work]\nkind = "openai"\nbase_url = "http://127.0.0.1:1/v1"\nmodels = ["m1"]\n'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.toml"


@pytest.fixture
def budget(tmp_path):
    return lambda words="", **env: cli("budget", *words.split(), home=tmp_path, env=env, clock=FakeClock())


def providers(file, **env):
    return config.load(file, env).providers


async def test_the_counters_show_what_is_spent_and_what_is_reserved(file, budget, tmp_path):
    file.write_text(API + '[providers.official.budget]\ncost_per_day = "20"\ngenerations_per_session = 9\n')
    with Journal(tmp_path / "onceway.db") as ledger:
        ledger.spend(session="s")
        ledger.reserve(session="s", output_limit=10_000)
    caps = (await budget("--json")).json["providers"]["official"]["caps"]
    assert [tuple(cap.values()) for cap in caps] == [
        ("cost_per_day", "CNY", "20.00", "0.18", "0.14", None),
        ("cost_per_month", "CNY", None, "0.18", "0.14", None),
        ("generations_per_session", "generations", "9", "2", "0", "s"),
    ]
    assert re.search(r"cost_per_day +20.00 +0.18 +0.14 +CNY", (await budget("official")).out)


async def test_an_accounts_counters_are_shown_and_can_be_reset(file, budget, tmp_path):
    async def chats():
        account = (await budget("--json")).json["providers"]["deepseek"]
        return next(each for each in account["counters"] if each["name"] == "chats_per_hour")

    file.write_text(ACCOUNT)
    with Journal(tmp_path / "onceway.db") as ledger:
        for _ in range(3):
            ledger.run(allowances.charge, "deepseek", PRESETS["default"], ("chats",), "attempt", ledger.now)
    assert await chats() == {"name": "chats_per_hour", "used": 3, "limit": 3, "room_at": ledger.now + 3600}
    assert re.search(r"chats_per_day +6 +3 +now", (await budget()).out)
    assert (await budget("reset deepseek --yes")).code == 0
    assert (await chats())["used"] == 0


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["plain", "bom"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
async def test_nothing_else_in_the_file_changes(file, budget, mark, ending):
    def saved(limits):
        text = f"{mark}# 我的\n{API}\n[providers.official.budget]\n{limits}\n{OTHER}"
        return text.replace("\n", ending).encode()

    file.write_bytes(saved('cost_per_day   = "5"  # enough\ncost_per_month = "9"\n'))
    await budget("set official --cost-per-day 20 --cost-per-month none --generations-per-session 40")
    assert file.read_bytes() == saved('cost_per_day   = "20.00"  # enough\ngenerations_per_session = 40\n')
    assert sys.platform == "win32" or file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "text",
    [
        API + OTHER,
        API.rstrip(),
        API + 'budget = { cost_per_month = "9" }\n' + OTHER,
        API + 'budget.cost_per_month = "9"\n' + OTHER,
        API + OTHER + '[providers.official.budget]\ncost_per_month = "9"\n',
        API + "[diagnostics]\nreplies = false\n" + OTHER,
        API + '[[providers.official.prices]]\nmodel = "m"\ninput = 1\noutput = 2\n',
        '[providers]\nofficial = { kind = "deepseek-api" }\n',
        'providers = { official = { kind = "deepseek-api" } }\n',
        '[providers]\nofficial.kind = "deepseek-api"\n' + OTHER,
        'providers.official.kind = "deepseek-api"\nport = 1\n',
    ],
)
async def test_any_layout_of_the_file_can_be_edited(file, budget, text):
    file.write_text(text)
    result = await budget("set official --cost-per-day 0.5 --cost-per-month none")
    assert (result.code, result.err) == (0, "")
    expected = tomllib.loads(text)
    expected["providers"]["official"]["budget"] = {"cost_per_day": "0.50"}
    assert tomllib.loads(file.read_text()) == expected


@pytest.mark.parametrize("key", ["sk-key", ""], ids=["key here", "key in another shell"])
@pytest.mark.parametrize("text", [None, "port = 9000", "[providers]\n"])
async def test_the_provider_that_needs_no_config_takes_a_cap_and_no_other_vanishes(file, budget, key, text):
    if text:
        file.write_text(text)
    env = {"DEEPSEEK_API_KEY": "sk-key", "DEEPSEEK_ENABLED": "1"}
    before = providers(file, **env).keys()
    assert (await budget("set deepseek-api --cost-per-day 20", DEEPSEEK_API_KEY=key)).code == 0
    assert providers(file, **env).keys() == before
    assert providers(file, **env)["deepseek-api"].budget.cost_per_day == Decimal(20)


async def test_an_account_that_a_variable_turns_on_stays_under_that_variable(file, budget):
    before = providers(file, DEEPSEEK_API_KEY="k").keys()
    await budget("set deepseek --replies 50", DEEPSEEK_ENABLED="1", DEEPSEEK_API_KEY="k")
    assert providers(file, DEEPSEEK_ENABLED="1")["deepseek"].budget.replies == 50
    assert providers(file, DEEPSEEK_API_KEY="k").keys() == before


async def test_a_preset_sets_all_seven_and_a_flag_goes_on_top(file, budget):
    file.write_text(ACCOUNT)
    await budget("set deepseek --preset extended")
    assert providers(file)["deepseek"].budget == PRESETS["extended"]
    await budget("set deepseek --preset default --http-per-hour 41")
    limits = providers(file)["deepseek"].budget
    assert (limits.http_per_hour, limits.replies) == (41, 20)


async def test_each_of_an_accounts_six_limits_has_its_flag(file, budget):
    file.write_text(ACCOUNT)
    names = [
        f"{each}_per_{window}" for each in ("generations", "chats", "http") for window in ("hour", "day")
    ]
    wanted = {name: 100 + place for place, name in enumerate(names)}
    await budget("set deepseek " + " ".join(f"--{name.replace('_', '-')} {n}" for name, n in wanted.items()))
    assert {name: getattr(providers(file)["deepseek"].budget, name) for name in names} == wanted


async def test_a_variable_that_overrides_the_new_limit_is_named(file, budget):
    file.write_text(ACCOUNT)
    result = await budget("set deepseek --preset extended", DEEPSEEK_MAX_CHATS_PER_HOUR="2")
    assert "DEEPSEEK_MAX_CHATS_PER_HOUR overrides `chats_per_hour`, so 2 stays in force" in result.out


async def test_a_cap_that_would_refuse_a_model_says_so(file, budget):
    file.write_text(OTHER)
    assert "without a price: m1" in (await budget("set work --cost-per-day 1")).out


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
async def test_a_linked_file_stays_linked(file, budget, tmp_path):
    (target := tmp_path / "dotfile.toml").write_text(API)
    file.symlink_to(target)
    await budget("set official --cost-per-day 1")
    assert file.is_symlink()
    assert "cost_per_day" in target.read_text()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("official", "--cost-per-day"),
        ("official --cost-per-day 2,5", "an amount such as"),
        ("official --cost-per-day=-1", "an amount such as"),
        ("official --cost-per-day NaN", "an amount such as"),
        ("official --cost-per-day 0.0000001", "six decimals"),
        ("official --cost-per-day 1000001", "from 0 to"),
        ("official --generations-per-session 1.5", "a whole number"),
        ("official --preset extended", "--cost-per-day"),
        ("deepseek --cost-per-day 1", "--preset"),
        ("deepseek --generations-per-hour 61", "generations_per_day"),
        ("deepseek --replies 0", "at least 1"),
        ("deepseek --replies 1001", "at most 1000"),
        ("deepseek-api --cost-per-day 1", "official, deepseek"),
    ],
)
async def test_a_bad_limit_is_explained_and_changes_nothing(file, budget, words, named):
    file.write_text(API + ACCOUNT)
    result = await budget(f"set {words}", CONVERSATION_MAX_REPLIES="5")
    assert (result.code, file.read_text()) == (1, API + ACCOUNT)
    assert named in result.err
