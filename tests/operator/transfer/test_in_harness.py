"""/deepseek-login and /deepseek-login-status, in the real Harness. The test plays the userscript."""

import re

from tests.clients.harness.stage import ACCOUNT, in_the_web
from tests.support.clock import until


async def test_a_session_that_was_signed_out_goes_on_once_its_user_says_so(tmp_path):
    async with in_the_web(tmp_path) as stage:
        site, chat = stage.site, await stage.harness.chat(ACCOUNT)
        assert await chat.prompt("Hello.") == {"kind": "completed"}
        site.expire()
        await chat.command("/goal Finish the task")
        assert (await chat.rest())["kind"] == "error"
        goal, calls = await chat.goal(), len(site.requests)
        assert goal["activation"] != "armed"

        assert "type /deepseek-login." in (await chat.command("/deepseek-login-status")).text
        started = await chat.command("/deepseek-login")
        nonce = re.search(re.escape(site.origin) + r"/#bridge_session=([\w-]+)", started.text)[1]
        await until(lambda: stage.harness.opened.exists() and nonce in stage.harness.opened.read_text())
        assert "Waiting" in (await chat.command("/deepseek-login-status")).text
        offer = {"token": site.new_token(), "account_id": "alice", "same_account": True}
        await stage.world.call("POST", "/session/deepseek/capture", offer, token=nonce)
        ended = await chat.command("/deepseek-login-status")
        assert (ended.kind, "is saved" in ended.text, "/goal resume" in ended.text) == ("success", True, True)
        await chat.rest()
        assert (await chat.goal(), len(site.requests)) == (goal, calls)

        assert await chat.prompt("Go on.") == {"kind": "completed"}
        first, second = site.generations
        assert (second.conversation, second.parent) == (first.conversation, first.id)
        assert nonce not in second.prompt
