"""`probe`, its capture, and feeding that back."""

import json
from functools import partial

import pytest

from onceway._providers.sites.signins import SignInFile
from tests.support.accounts import on_account
from tests.support.apis import APIS, KEY, KEY_VARIABLE
from tests.support.cli import cli
from tests.support.clock import FakeClock
from tests.support.gemini_cli import FakeAgy
from tests.support.markup import dsml
from tests.support.sites import SITES, DeepSeekSite, KimiSite, QwenSite, cut, refuse, reply, sign_in
from tests.support.sites.deepseek import envelope
from tests.support.tabs import SimulatedTab
from tests.support.upstream import say, status
from tests.support.world import World, openai

CALL = ("report_status", {"status": "ready"})


async def probe(world, *flags, name="site"):
    result = await world.cli("probe", name, "--json", *flags)
    report = result.json
    assert result.code == (not report["ok"]), result
    return report


def failures(report):
    return {each["name"]: each["code"] for each in report["stages"] if each["status"] == "failed"}


async def spent(world):
    counters = (await world.cli("budget", "--json")).json["providers"]["site"]["counters"]
    return [each["used"] for each in counters if each["name"].endswith("hour")]


async def replayed(tmp_path, capture):
    """On a home that knows nothing of the provider."""
    readings = (await cli("probe", "--replay", capture, "--json", home=tmp_path / "elsewhere")).json
    return [(each["outcome"], each["detail"]) for each in readings]


@pytest.mark.parametrize("site", SITES)
async def test_a_site_gets_one_counted_call_and_no_generation(tmp_path, site):
    async with on_account(tmp_path, site) as world:
        report = await probe(world)
        assert [each["name"] for each in report["stages"]] == ["settings", "sign-in", "reach", "models"]
        assert (report["ok"], report["models"]) == (True, getattr(site, "menu", None) and list(site.menu))
        assert (len(world.site.requests), world.site.generations, world.site.violations) == (1, [], [])
        assert (await spent(world), await world.attempts()) == ([0, 0, 1], [])
        world.site.expire()
        assert failures(await probe(world)) == {"sign-in": "session_expired"}
        await world.cli("logout", "site")
        assert (failures(await probe(world)), len(world.site.requests)) == ({"sign-in": "login_required"}, 2)


async def test_a_mute_is_found_without_a_generation(tmp_path):
    async with on_account(tmp_path) as world:
        world.site.muted = True
        result = await world.cli("probe", "site", "--generate")
        assert (result.code, "until 2027-01-15 08:00 UTC" in result.out) == (1, True)
        assert len(world.site.requests) == 1


@pytest.mark.parametrize("site", [QwenSite, KimiSite])
async def test_a_model_that_is_not_listed_and_a_token_that_has_expired_fail(tmp_path, site):
    clock = FakeClock()
    async with on_account(tmp_path, partial(site, clock, lifetime=900), clock=clock) as world:
        world.site.menu = ("a-newer-model", *site.menu[1:])
        report = await probe(world)
        assert failures(report) == {"models": "model_not_listed"}
        assert all(name in report["stages"][-1]["message"] for name in ("a-newer-model", site.model))
        clock.advance(900)
        assert (failures(await probe(world)), len(world.site.requests)) == ({"sign-in": "login_required"}, 1)


async def test_only_a_generation_renews_a_token(tmp_path):
    clock = FakeClock()
    site = partial(KimiSite, clock, lifetime=900)
    async with on_account(tmp_path, site, clock=clock, renew_session=True) as world:
        sign_in(tmp_path, "site", world.site, refresh_token=world.site.refresh_token)
        clock.advance(900)
        assert (failures(await probe(world)), world.site.requests) == ({"sign-in": "login_required"}, [])
        world.site.script(dsml(CALL))
        report = await probe(world, "--generate", "--capture", capture := tmp_path / "capture")
        assert report["ok"], report
        assert not any(each in capture.read_text() for each in (world.site.token, world.site.refresh_token))


async def test_a_challenge_fails_and_is_not_tried_again(tmp_path):
    async with on_account(tmp_path, QwenSite) as world:
        world.site.script_side(refuse("html"))
        report = await probe(world, "--generate", "--capture", capture := tmp_path / "capture")
        assert (failures(report), len(world.site.requests)) == ({"reach": "gateway_challenge"}, 1)
    assert await replayed(tmp_path, capture) == [("refused", "gateway_challenge")]


async def test_it_reads_while_paused_but_neither_generates_nor_lifts_nor_passes_the_budget(tmp_path):
    async with on_account(tmp_path, budget={"http_per_hour": 5}) as world:
        world.site.script(refuse("rate_limit"))
        await world.chat()
        report = await probe(world)
        assert (report["ok"], report["paused"]) == (True, "quota_exceeded")
        assert failures(await probe(world, "--generate")) == {"generate": "quota_exceeded"}
        assert failures(await probe(world)) == {"reach": "local_budget_exceeded"}
        assert (len(world.site.requests), len(world.site.generations)) == (5, 1)


@pytest.mark.parametrize("site", [*SITES, FakeAgy, SimulatedTab])
async def test_a_generation_is_journalled_and_its_capture_parses_again(tmp_path, site):
    async with on_account(tmp_path / "home", site) as world:
        world.site.default = dsml(CALL)
        reports = [await probe(world, "--generate", "--capture", tmp_path / "capture") for _ in range(2)]
        assert [failures(each) for each in reports] == [{}, {}], reports
        journal = [(each["id"], each["state"]) for each in await world.attempts()]
        assert journal == [(each["attempt"], "accepted") for each in reports]
        assert (len(world.site.generations), (await spent(world))[:2]) == (2, [2, 2])
        assert (await world.cli("status", "--json")).json["held"] == []
    assert (await replayed(tmp_path, tmp_path / "capture"))[-1] == ("finished", "stop")


@pytest.mark.parametrize(
    ("behaviour", "code", "outcome"),
    [
        ("Ready.", "no_call", "finished"),
        (dsml(("report_status", {})), "invalid_tool_response", "finished"),
        (cut(), "outcome_unknown", "unknown"),
        (reply("Hi.", unknown={"words": "new text"}), "outcome_unknown", "unknown"),
        (refuse("muted_biz"), "account_muted", "refused"),
    ],
)
async def test_a_generation_that_fails_is_one_attempt_and_fails_offline_too(
    tmp_path, behaviour, code, outcome
):
    async with on_account(tmp_path / "home", unattended=True) as world:
        world.site.script(behaviour)
        report = await probe(world, "--generate", "--capture", capture := tmp_path / "capture")
        assert (failures(report), len(world.site.requests)) == ({"generate": code}, 4)
    capture.write_bytes(b"\xef\xbb\xbf" + capture.read_bytes().replace(b"\n", b"\r\n"))
    assert [each[0] for each in await replayed(tmp_path, capture)] == [*["answered"] * 3, outcome]


@pytest.mark.parametrize("site", SITES)
async def test_a_capture_holds_nothing_that_was_planted(tmp_path, site):
    async with on_account(tmp_path, site) as world:
        sign_in(tmp_path, "site", world.site, world.site.new_token("planted_account"))
        file = SignInFile(tmp_path, "site", site.kind)
        saved = json.loads(file.path.read_text())
        saved["credentials"]["cookies"] = {"sid": "planted_cookie"}
        file.path.write_text(json.dumps(saved))
        await world.chat("planted_chat")
        echoes = {"type": "planted_cookie", "status": "planted_account", "planted_cookie": 1}
        if site is DeepSeekSite:
            user = {"id": "planted_account", "token": "planted_token", "mobile": 15550001234, **echoes}
            more = {"planted_account": {"name": "planted_name", "title": "planted_chat"}}
            more |= {"invite_code": "planted_invitation", "referralCode": 4477001}
            world.site.script_side(envelope({**user, **more, "email": "planted@example.com"}))
        unknown = {"type": "planted_cookie", "user_id": "planted_account"}
        world.site.script(reply(dsml(CALL, text="planted_chat"), "planted_chat", piece=99, unknown=unknown))
        report = await probe(world, "--generate", "--capture", capture := tmp_path / "capture")
        assert report["ok"], report
    text = capture.read_text(encoding="utf-8")
    for private in (
        "planted",
        "15550001234",
        "4477001",
        world.site.token,
        *(each.id for each in world.site.chats),
    ):
        assert private not in text
    assert all(f"{each.path} 200" in text for each in world.site.requests[-2:])
    assert site is not DeepSeekSite or ('"email":"string-' in text and "FINISHED" in text)


async def test_a_missing_tab_or_program_fails(tmp_path):
    providers = {"glm": {"kind": "glm-web"}, "cli": {"kind": "gemini-cli", "models": ["gemini-3.8-flash"]}}
    world = World(tmp_path, providers, env={"PATH": str(tmp_path)})
    assert failures(await probe(world, name="glm")) == {"reach": "tab_missing"}
    assert failures(await probe(world, name="cli")) == {"reach": "program_missing"}
    assert failures(await probe(world, name="other")) == {"settings": "bad_settings"}
    async with world:
        assert failures(await probe(world, name="glm")) == {"reach": "tab_missing"}


@pytest.mark.parametrize("simulator", APIS)
async def test_an_api_generates_through_a_bridge_of_its_own(tmp_path, simulator):
    async with simulator() as api:
        world = World(tmp_path / "home", {"site": api.table()}, env={KEY_VARIABLE: KEY})
        assert (failures(await probe(world)), api.generations) == ({}, 0)
        api.script(say("planted", [CALL]))
        report = await probe(world, "--generate", "--capture", capture := tmp_path / "capture")
    assert (failures(report), api.generations) == ({}, 1), report
    assert [each["state"] for each in (await world.cli("attempts", "--json")).json] == ["accepted"]
    assert not any(private in capture.read_text() for private in (KEY, "planted"))
    assert (await replayed(tmp_path, capture))[-1] == ("finished", "tool_calls")


async def test_an_apis_key_is_tried_although_its_models_are_configured(tmp_path, upstream):
    world = World(tmp_path, {"site": openai(upstream, api_key_env="WORK_KEY")})
    assert failures(await probe(world)) == {"key": "key_missing"}
    world.env["WORK_KEY"] = "planted-key-of-some-length"
    upstream.models = status(401, {"error": {"message": "planted-key-of-some-length is wrong"}})
    report = await probe(world, "--generate", "--capture", capture := tmp_path / "capture")
    assert (failures(report), upstream.generations) == ({"key": "key_refused"}, 0)
    assert "> GET /v1/models 401" in capture.read_text()
    assert "planted" not in capture.read_text() + str(report)


async def test_a_file_that_cannot_be_written_or_read_is_named_and_costs_nothing(tmp_path):
    async with on_account(tmp_path) as world:
        unwritten = await world.cli("probe", "site", "--capture", tmp_path / "none" / "capture")
        unread = await world.cli("probe", "--replay", tmp_path / "config.toml")
        assert (unwritten.code, unread.code, "Line 1" in unread.err, world.site.requests) == (1, 1, True, [])
