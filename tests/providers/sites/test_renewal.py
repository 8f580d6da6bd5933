import asyncio
from unittest import mock

import pytest

from onceway._core.errors import Stop
from onceway._providers.sites import signins
from onceway._providers.sites.signins import SignInFile
from tests.support.clock import FakeClock, until
from tests.support.sites import ANSWER, KimiSite, QwenSite, drop, held, refuse, sign_in, status
from tests.support.sites.driver import NAME, FakeGate, driving

LIFETIME = 900


@pytest.fixture(params=[QwenSite, KimiSite], ids=lambda site: site.kind)
async def driver(request, tmp_path):
    """With 59 seconds left of its token."""
    clock = FakeClock()
    async with (
        request.param(clock, lifetime=LIFETIME) as site,
        driving(site, tmp_path, clock, renew_session=True) as driver,
    ):
        sign_in(tmp_path, NAME, site, refresh_token=site.refresh_token)
        clock.advance(LIFETIME - 59)
        yield driver
    assert site.violations == []


@pytest.fixture
def saved(driver, tmp_path):
    return lambda: SignInFile(tmp_path, NAME, driver.site.kind).read().credentials


async def test_a_token_in_its_last_minute_is_renewed_once_by_a_counted_call(driver, saved):
    site, owner, old = driver.site, driver.provider.owner(), saved()
    needs = driver.provider.needs(driver.prompt())
    turn = await driver.ask()
    assert (turn.outcome.text, turn.gate.calls[0], needs.http) == (ANSWER, ("http", 0), len(site.requests))
    assert (saved().token, saved().refresh_token) == (site.token, site.refresh_token)
    assert {old.token, old.refresh_token, site.token, site.refresh_token} <= set(driver.provider.secrets())
    driver.clock.advance(LIFETIME - 61)
    await driver.ask("More", turn.cursor)
    assert (len(site.renewals), driver.provider.owner()) == (1, owner)


async def test_time_alone_renews_nothing_and_the_rotated_refresh_token_works(driver):
    for count in range(3):
        driver.clock.advance(10 * LIFETIME)
        await asyncio.sleep(0)
        assert len(driver.site.renewals) == count
        assert (await driver.ask()).outcome.text == ANSWER


async def test_without_opting_in_the_saved_token_is_used_until_it_expires(driver, tmp_path):
    async with driving(driver.site, tmp_path, driver.clock) as plain:
        assert (await plain.ask()).outcome.text == ANSWER
        driver.clock.advance(60)
        assert (await plain.ask()).outcome.code == "login_required"
    assert driver.site.renewals == []


async def test_a_refusal_never_brings_a_renewal(driver):
    await driver.ask()
    driver.site.expire()
    assert (await driver.ask()).outcome.code == "session_expired"
    assert len(driver.site.renewals) == 1


async def test_a_stop_at_the_gate_renews_nothing(driver):
    with pytest.raises(Stop):
        await driver.ask(gate=FakeGate(stop_at=0, stop=Stop("local_budget_exceeded", "No room.")))
    assert driver.site.requests == []


async def test_a_renewal_that_fails_is_not_repeated_and_stops_the_request(driver, saved):
    site, before = driver.site, saved()
    cases = [(refuse(name), site.REFUSALS[name]) for name in site.SIDE_REFUSALS]
    for behaviour, code in [*cases, (drop(), "upstream_failure"), (status(502), "upstream_failure")]:
        site.requests.clear()
        site.script_side(behaviour)
        assert ((await driver.ask()).outcome.code, len(site.requests)) == (code, 1)
    assert saved() == before


async def test_a_token_for_another_account_is_neither_saved_nor_used(driver, saved, tmp_path):
    site = driver.site
    for claim in site._claims("alice"):
        sign_in(tmp_path, NAME, site, saved().token, refresh_token=site.refresh_token)
        before, site.next_claims = saved(), {claim: "other"}
        assert (await driver.ask()).outcome.code == "session_expired"
        assert saved() == before
    assert site.requests == site.renewals


async def test_a_token_that_lasts_no_longer_stops_the_request_but_the_rotation_is_kept(driver, saved):
    old = saved().token
    driver.site.next_claims = {"exp": int(driver.clock.now()) + 59}
    turn = await driver.ask()
    assert (turn.outcome.code, turn.gate.recorded, driver.site.generations) == ("session_expired", b"", [])
    assert (saved().token, saved().refresh_token) == (old, driver.site.refresh_token)


@pytest.mark.parametrize("change", ["login", "logout"])
async def test_a_sign_in_that_changed_meanwhile_is_left_alone(driver, tmp_path, change):
    site = driver.site
    site.script_side(hold := held(None))
    asking = asyncio.create_task(driver.ask())
    await hold.reached.wait()
    if change == "login":
        sign_in(tmp_path, NAME, site, site.new_token("bob"))
    else:
        signins.remove(tmp_path, NAME)
    owner = driver.provider.owner()
    hold.release()
    assert (await asking).outcome.code == "safety_state_unavailable"
    assert (driver.provider.owner(), site.generations) == (owner, [])


async def test_a_renewal_that_cannot_be_saved_stops_the_request(driver):
    with mock.patch.object(signins, "write_private", side_effect=OSError(28, "No space left on device")):
        assert (await driver.ask()).outcome.code == "safety_state_unavailable"
    assert driver.site.generations == []


async def test_a_renewal_is_saved_even_if_its_request_is_given_up(driver, saved):
    old = saved().token
    driver.site.script_side(hold := held(None))
    asking = asyncio.create_task(driver.ask())
    await hold.reached.wait()
    asking.cancel()
    hold.release()
    await until(lambda: saved().token != old)
    assert (saved().refresh_token, driver.site.generations) == (driver.site.refresh_token, [])
