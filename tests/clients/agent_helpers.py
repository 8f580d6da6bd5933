"""A user of OpenCode, Codex or Claude Code, who runs `onceway setup`."""

import asyncio
import json
import tomllib
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from onceway._clients import claude_code, codex, opencode
from onceway._clients.jsonc import Jsonc
from tests.support.agents import ClaudeCode, Codex, OpenCode
from tests.support.cli import cli
from tests.support.world import API_TOKEN, World


@dataclass(frozen=True)
class Client:
    name: str
    module: object
    agent: type
    file: str  # from the user's folder
    variable: str  # which moves that file's folder
    prefix: str = ""  # of a model's name


OPENCODE = Client(
    "opencode", opencode, OpenCode, ".config/opencode/opencode.json", "OPENCODE_CONFIG_DIR", "onceway/"
)
CODEX = Client("codex", codex, Codex, ".codex/config.toml", "CODEX_HOME")
CLAUDE_CODE = Client("claude-code", claude_code, ClaudeCode, ".claude/settings.json", "CLAUDE_CONFIG_DIR")
CLIENTS = [OPENCODE, CODEX, CLAUDE_CODE]


@dataclass
class User:
    client: Client
    world: World
    root: Path

    def __post_init__(self):
        self.folder = self.root / "user"
        self.file = self.folder / self.client.file
        self.env = {"HOME": str(self.folder)}

    async def run(self, *flags):
        env = {**self.world.env, **self.env}
        return await cli("setup", self.client.name, *flags, home=self.world.home, env=env)

    async def setup(self, *flags):
        result = await self.run(*flags)
        assert result.code == 0, result
        return result

    def start(self):
        """The real client, which shares this user's variables from now on."""
        agent = self.client.agent(self.root)
        self.env = agent.env = agent.env | self.env
        return agent

    def check(self, base_url=..., token=API_TOKEN):
        return self.client.module.check(self.env, self.world.base_url if base_url is ... else base_url, token)

    def write(self, content, path=None):
        path = path or self.file
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content, indent=2) if isinstance(content, dict) else content
        path.write_bytes(text.encode() if isinstance(text, str) else text)

    def replace(self, old, new):
        assert old in self.text
        self.write(self.text.replace(old, new, 1))

    @property
    def text(self):
        return self.file.read_bytes().decode("utf-8-sig")

    @property
    def settings(self):
        return tomllib.loads(self.text) if self.client is CODEX else Jsonc(self.text).get(())

    def files(self):
        """All but the backups."""
        paths = (path for path in self.folder.rglob("*") if path.is_file() and path.suffix != ".bak")
        return {path: path.read_bytes() for path in paths}


@asynccontextmanager
async def dead_proxy(env):
    """Puts a proxy that hangs up into `env`. Yields the first line of each request that it got."""
    lines = []

    async def hang_up(reader, writer):
        lines.append(await reader.readline())
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), address)
        yield lines
