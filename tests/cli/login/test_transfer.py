"""`login --transfer`, against a real bridge. The test plays the userscript."""

import asyncio
import re
import sys

import pytest

from onceway._app.context import Context
from onceway._cli.login import transfer
from onceway._operator.transfers import LIFETIME
from tests.operator.transfer.scene import NAME, staged
from tests.support.cli import cli
from tests.support.clock import until
from tests.support.sites import ANSWER, DeepSeekSite, KimiSite


async def begin(scene):
    """The running command, and the nonce of the link that it has printed."""
    command = asyncio.create_task(scene.world.cli("login", NAME, "--transfer"))
    link = re.compile(re.escape(scene.site.origin) + r"/#bridge_session=([\w-]+)")
    await until(lambda: hasattr(sys.stdout, "getvalue") and link.search(sys.stdout.getvalue()))
    return command, link.search(sys.stdout.getvalue())[1]


@pytest.mark.parametrize(("kind", "paused"), [(DeepSeekSite, False), (KimiSite, True)])
async def test_it_waits_for_the_browser_and_says_whether_a_pause_stands(tmp_path, kind, paused):
    async with staged(kind, tmp_path) as scene:
        await scene.expire()
        command, nonce = await begin(scene)
        await scene.offer(nonce, scene.site.token)
        await until(lambda: "Sign out there" in sys.stderr.getvalue())
        await scene.offer(nonce)
        result = await command
        assert (result.code, f"onceway resume {NAME}" in result.out) == (0, paused)
        assert "terms may forbid" in result.err
        assert scene.site.token not in result.out + result.err
        if paused:
            await scene.world.cli("resume", NAME)
        assert (await scene.say("second")).text == ANSWER


async def test_it_fails_when_the_link_runs_out_or_the_bridge_goes(tmp_path):
    async with staged(DeepSeekSite, tmp_path) as scene:
        command, _ = await begin(scene)
        scene.world.clock.advance(LIFETIME)
        late = await command
        command, _ = await begin(scene)
        await scene.world.stop()
        gone, absent = await command, await scene.world.cli("login", NAME, "--transfer")
    assert (late.code, gone.code, absent.code) == (1, 1, 1)
    assert f"onceway login {NAME} --transfer" in late.err
    assert "onceway serve" in gone.err
    assert "onceway serve" in absent.err


async def test_an_interrupt_voids_the_link(tmp_path, capsys):
    async with staged(DeepSeekSite, tmp_path) as scene:
        context = Context({"ONCEWAY_HOME": str(tmp_path), **scene.world.env}, scene.world.clock)
        command = asyncio.create_task(transfer.run_transfer(NAME, context))
        await until(lambda: "bridge_session" in capsys.readouterr().out)
        command.cancel()  # as Ctrl-C does
        await asyncio.wait([command])
        assert await scene.status() == "cancelled"


@pytest.mark.parametrize(
    ("table", "flags", "advice"),
    [
        ('kind = "qwen-web"', ["--transfer"], f"Run `onceway login {NAME}`"),
        ('kind = "kimi-web"', ["--transfer", "--token-stdin"], "neither --token-stdin"),
        ('kind = "kimi-web"', ["--transfer", "--keep-open"], "--transfer opens no browser"),
        ('kind = "deepseek-api"', [], "key from DEEPSEEK_API_KEY"),
        ('kind = "openai"\nbase_url = "http://127.0.0.1:9/v1"', [], "`api_key_env`"),
        ('kind = "gemini-cli"\ncommand = "gemini"\nmodels = ["gemini-3.8-flash"]', [], "run `gemini`"),
        ('kind = "glm-web"', [], "connect the tab"),
        ('kind = "kimi-web"\ntransport = "tab"', ["--transfer"], "connect the tab"),
    ],
)
async def test_where_it_does_not_apply_login_says_what_to_do(tmp_path, table, flags, advice):
    (tmp_path / "config.toml").write_text(f"[providers.{NAME}]\n{table}\n")
    result = await cli("login", NAME, *flags, home=tmp_path)
    assert result.code == 1
    assert advice in result.err
