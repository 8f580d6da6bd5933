from unittest import mock

from onceway._system.clock import SystemClock


async def test_a_sleep_allows_for_a_loop_whose_timers_are_up_to_a_millisecond_and_a_half_early():
    with mock.patch("asyncio.sleep") as sleep:
        await SystemClock().sleep(30)
    assert 30.0015 < sleep.call_args.args[0] < 30.01
