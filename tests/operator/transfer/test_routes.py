"""What a transfer takes and refuses, through a real bridge."""

import asyncio
import json
from unittest import mock

import pytest
from aiohttp import web

from onceway._operator.transfers import LIFETIME
from tests.operator.transfer.scene import NAME, staged
from tests.support.sites import ANSWER, DeepSeekSite, KimiSite, QwenSite, refuse
from tests.support.world import ADMIN_TOKEN, API_TOKEN


@pytest.fixture
async def scene(tmp_path):
    """DeepSeek, paused for an expired token that named no account."""
    async with staged(DeepSeekSite, tmp_path) as scene:
        await scene.expire()
        yield scene


async def test_the_account_is_confirmed_once_and_checked_afterwards(scene):
    before, nonce = await scene.everything(), await scene.start()
    assert await scene.offer(nonce, same_account=False) == "confirmation_required"
    assert await scene.everything() == before
    assert await scene.offer(nonce) == "saved"

    started = (await scene.world.admin("POST", "/session/deepseek/start")).json  # by the site's name
    assert (started["provider"], started["account_bound"], started["expires_in"]) == (NAME, True, 600)
    before, nonce = await scene.everything(), started["nonce"]
    assert await scene.offer(nonce, account="bob") == await scene.status() == "another_account"
    assert await scene.offer(nonce, account="bob", account_id=None) == "account_unknown"
    assert await scene.everything() == before
    assert await scene.offer(nonce, same_account=False) == await scene.status() == "saved"
    assert await scene.books() == before[-1]
    assert (await scene.say("second")).text == ANSWER
    assert len(scene.site.chats) == 1


async def test_of_two_offers_at_once_one_uses_the_nonce(scene):
    nonce, tokens = await scene.start(), [scene.site.new_token(), scene.site.new_token()]
    said = await asyncio.gather(*(scene.offer(nonce, token) for token in tokens))
    assert sorted(said) == ["saved", "used"]
    assert scene.saved.credentials.token == tokens[said.index("saved")]


async def test_a_nonce_ends_with_time_a_cancel_a_newer_one_or_a_restart(scene):
    world, before = scene.world, scene.saved
    assert await scene.status() == "idle"
    nonce = await scene.start()
    world.clock.advance(LIFETIME - 1)
    assert (await scene.post(nonce, {})).json["status"] == "waiting"
    world.clock.advance(1)
    assert await scene.offer(nonce) == await scene.status() == "expired"
    nonce = await scene.start()
    await world.admin("POST", f"/session/{NAME}/cancel")
    assert await scene.offer(nonce) == "cancelled"
    older, nonce = await scene.start(), await scene.start()
    assert await scene.offer(older) == "forbidden"
    await world.restart()
    assert await scene.offer(nonce) == "forbidden"
    assert (scene.saved, (await scene.say("second")).code) == (before, "session_expired")


async def test_a_rejected_token_stays_refused_after_a_resume_and_after_a_newer_one(scene):
    rejected, before, nonce = scene.site.token, await scene.everything(), await scene.start()
    assert await scene.offer(nonce, rejected) == "new_login_required"
    assert await scene.everything() == before
    await scene.world.cli("resume", NAME)
    assert await scene.offer(nonce, rejected) == "new_login_required"
    assert await scene.offer(nonce) == "saved"
    await scene.world.restart()
    assert await scene.offer(await scene.start(), rejected) == "new_login_required"


async def test_a_token_saved_under_the_pause_does_not_count_as_rejected(scene):
    rejected, token = scene.site.token, scene.site.new_token()
    await scene.world.cli("login", NAME, "--token-stdin", "--yes", stdin=token)
    assert (await scene.say("second")).code == "session_expired"  # the pause alone
    nonce = await scene.start()
    assert await scene.offer(nonce, rejected) == "new_login_required"
    assert await scene.offer(nonce, token, same_account=False) == "saved"
    assert (await scene.say("second")).text == ANSWER


async def test_a_token_that_the_site_took_again_is_not_rejected(tmp_path):
    async with staged(DeepSeekSite, tmp_path) as scene:
        scene.site.script_side(refuse("http_401"))
        assert (await scene.say("first")).code == "session_expired"
        await scene.world.cli("resume", NAME)
        assert (await scene.say("first")).text == ANSWER
        assert await scene.offer(await scene.start(), scene.site.token) == "saved"


@pytest.mark.parametrize(("when", "refusal"), [("script", "token_invalid"), ("script_side", "muted")])
async def test_a_pause_after_a_send_or_for_another_cause_stands(tmp_path, when, refusal):
    async with staged(DeepSeekSite, tmp_path) as scene:
        getattr(scene.site, when)(refuse(refusal))
        code = (await scene.say("first")).code
        answer = await scene.post(
            await scene.start(), {"token": scene.site.new_token(), "account_id": "a", "same_account": True}
        )
        assert answer.json["status"] == "saved_paused"
        assert f"`onceway resume {NAME}`" in answer.json["message"]
        assert (scene.saved.credentials.token, (await scene.say("first")).code) == (scene.site.token, code)


async def test_kimi_s_token_itself_says_whose_it_is_and_whether_it_has_run_out(tmp_path):
    async with staged(lambda clock: KimiSite(clock, lifetime=900), tmp_path, renew_session=True) as scene:
        site, stale = scene.site, scene.site.new_token()
        site.expire()
        scene.world.clock.advance(900)
        assert (await scene.say("first")).code == "session_expired"  # at the renewal, so before any send
        before, nonce = await scene.everything(), await scene.start()
        assert await scene.offer(nonce, site.new_token("bob"), account="alice") == "another_account"
        assert await scene.offer(nonce, stale) == "new_login_required"
        assert await scene.offer(nonce, "null") == "waiting"
        assert await scene.everything() == before
        assert await scene.offer(nonce, site.new_token(), refresh_token=site.refresh_token) == "saved"
        scene.world.clock.advance(900)
        assert (await scene.say("first")).text == ANSWER


async def test_a_first_sign_in_needs_no_confirmation_and_a_logout_voids_the_link(tmp_path):
    async with staged(DeepSeekSite, tmp_path, signed_in=False) as scene:
        odd = {"cookie": "a=1; bare; b=x\r\ny; c=é; d=2=3", "user_agent": "Odd\r\nX: \ud800"}
        assert await scene.offer(await scene.start(), same_account=False, **odd) == "saved"
        assert (await scene.say("first")).text == ANSWER
        headers = scene.site.requests[-1].headers
        assert (headers["Cookie"], headers["User-Agent"]) == ("a=1; d=2=3", "onceway")
        nonce = await scene.start()
        await scene.world.cli("logout", NAME)
        assert (await scene.offer(nonce), scene.saved) == ("state_changed", None)


async def test_a_sign_in_that_cannot_be_written_lifts_nothing(scene):
    before, nonce = await scene.everything(), await scene.start()
    with mock.patch("onceway._providers.sites.signins.write_private", side_effect=OSError):
        assert await scene.offer(nonce) == "failed"
    assert await scene.everything() == before


async def test_only_the_site_or_a_script_manager_on_this_machine_may_offer(scene):
    before, nonce, own = await scene.everything(), await scene.start(), scene.site.origin
    good = {"token": scene.site.new_token(), "account_id": "alice", "same_account": True}
    refused = [
        *[
            await scene.post(nonce, good, Origin=each)
            for each in ("https://a.example", "null", f"{own}0", "")
        ],
        *[await scene.post(each, good) for each in (None, nonce[:-1], "é", API_TOKEN, ADMIN_TOKEN)],
        await scene.post(nonce, good | {"origin": "https://a.example"}),
        await scene.post(nonce, good, Host="a.example"),
        await scene.world.call("POST", "/session/kimi/capture", good, token=nonce),
        await scene.world.call("POST", f"/admin/session/{NAME}/start", token=nonce),
        await scene.world.call("POST", f"/admin/session/{NAME}/start"),
    ]
    with mock.patch.object(web.BaseRequest, "remote", "192.0.2.1"):  # only what the handler is told
        refused.append(await scene.post(nonce, good))
    assert {answer.status for answer in refused} == {403}
    assert (await scene.everything(), await scene.status()) == (before, "waiting")
    for origin in (own, "safari-web-extension://1", "chrome-extension://a", "moz-extension://1"):
        answer = await scene.post(nonce, {}, Origin=origin)
        assert answer.status == 200
        assert "Access-Control-Allow-Origin" not in answer.headers


async def test_a_bad_body_is_refused_unquoted_and_the_link_stays_good(scene, caplog):
    before, nonce = await scene.everything(), await scene.start()
    bodies = [b"hunter2", b"[]", b"\xff", {"hunter2": 1}, {"token": ["hunter2"]}, {"\ud800": 1}]
    answers = [await scene.post(nonce, body) for body in bodies]
    assert {answer.status for answer in answers} == {400}
    fits = b"{}".ljust(32 * 1024)
    assert [(await scene.post(nonce, body)).status for body in (fits, fits + b" ", fits * 9)] == [
        200,
        413,
        413,
    ]
    assert await scene.everything() == before
    assert await scene.offer(nonce) == "saved"
    shown = json.dumps([answer.json for answer in answers]) + caplog.text
    shown += (await scene.world.admin("GET", f"/session/{NAME}/status")).body.decode()
    assert not [secret for secret in ("hunter2", nonce, scene.site.token) if secret in shown]


async def test_another_site_takes_no_transfer(tmp_path):
    async with staged(QwenSite, tmp_path) as scene:
        for name in (NAME, "deepseek"):
            answer = await scene.world.admin("POST", f"/session/{name}/start")
            assert answer.status == 409
            assert "deepseek-web and kimi-web" in answer.error["message"]
