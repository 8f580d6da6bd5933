"""A bridge with an API and an account behind it, and a Harness that only `setup harness` has connected."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from tests.support.clock import FakeClock
from tests.support.harness import Harness
from tests.support.harness_web import HarnessWeb
from tests.support.sites import DeepSeekSite, sign_in
from tests.support.upstream import Upstream
from tests.support.world import World, openai

ACCOUNT = "deepseek-chat"
ROOMY = {f"{name}_per_{span}": 500 for name in ("generations", "chats", "http") for span in ("hour", "day")}


def bash(command):
    return ("bash", {"description": "Run a command", "command": command})


def tool_names(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]


def last_result(request):
    return [message for message in request["messages"] if message["role"] == "tool"][-1]["content"]


@dataclass
class Stage:
    world: World
    api: Upstream
    site: DeepSeekSite
    other: Upstream  # a provider of the user's own, which Harness reaches without the bridge
    harness: Harness

    @property
    def generations(self):
        return self.api.generations + len(self.site.generations) + self.other.generations

    @property
    def profile(self):
        return "web" if isinstance(self.harness, HarnessWeb) else "headless"

    @property
    def patch(self):
        return self.harness.home / "profiles" / self.profile / "cordis.patch.yml"

    def file(self, name):
        return self.harness.workspace / name

    async def setup(self, *flags):
        command = ("setup", "harness", "--home", self.harness.home, "--profile", self.profile)
        done = await self.world.cli(*command, *flags)
        assert done.code == 0, done.err
        return done

    async def run(self, prompt, *, titles=False):
        """Headless. A title request would take a reply of the script."""
        off = ["session-telemetry-otel", *([] if titles else ["session-title-llm"])]
        return await self.harness.run(prompt, off=off)

    def add_other_provider(self):
        provider = {
            "api": "openai-completions",
            "baseURL": self.other.base_url,
            "headers": {"Authorization": "Bearer other"},
            "models": [{"id": "theirs", "contextWindow": 200_000, "maxTokens": 4096}],
        }
        self.patch.parent.mkdir(parents=True)
        self.patch.write_text(json.dumps([{"id": "llm-pi-ai", "config": {"providers": {"other": provider}}}]))


@asynccontextmanager
async def staged(root, kind=Harness, *, clock=None, account=None, **api):
    """The tokens are the home's own, as a user has them."""
    clock = clock or FakeClock()
    async with AsyncExitStack() as stack:
        upstream, other, site = [
            await stack.enter_async_context(each) for each in (Upstream(), Upstream(), DeepSeekSite(clock))
        ]
        deepseek = {"kind": site.kind, "base_url": site.origin, "min_interval": 0, "budget": ROOMY}
        providers = {"work": openai(upstream, repair=False, **api), "deepseek": deepseek | (account or {})}
        world = World(root / "home", providers, clock=clock)
        world.env.clear()
        sign_in(world.home, "deepseek", site)
        yield Stage(await stack.enter_async_context(world), upstream, site, other, kind(root))


@asynccontextmanager
async def in_the_web(root, *flags, **options):
    """Without retries, so that a fault ends the turn at once."""
    async with staged(root, HarnessWeb, **options) as stage:
        stage.add_other_provider()
        await stage.setup("--retries", "0", *flags)
        async with stage.harness:
            yield stage
