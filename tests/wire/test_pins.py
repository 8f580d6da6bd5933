"""What must not move between releases: a stored step is found again by its keys, and a cache by its bytes.

pins/0.1.0.json is what that release made of pins/requests.py, and is never written again. To pin another
release, run there: `python -m tests.wire.test_pins FILE`.
"""

import asyncio
import hashlib
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import sites
from tests.support.accounts import table
from tests.support.upstream import Upstream, say
from tests.support.world import World, openai
from tests.wire.pins.requests import REQUESTS

PINS = Path(__file__).parent / "pins"
KEYS = ("request_key", "history", "messages", "catalogue", "session", "mark")
LATEST = "SELECT step FROM attempts ORDER BY seq DESC LIMIT 1"
STEP = f"SELECT {', '.join(KEYS)} FROM steps WHERE id = ({LATEST})"
PROVIDERS = {
    "native": lambda up, site: openai(up),
    "narrow": lambda up, site: openai(
        up, images=False, drop_fields=["thinking", "seed", "reasoning_content"]
    ),
    "hermes": lambda up, site: openai(up, tools="hermes", repair=False),
    "deepseek": lambda up, site: {"kind": "deepseek-api", "base_url": up.base_url},
    "account": lambda up, site: table(site),
}

# The bodies that have changed on purpose, for these providers.
FORWARDED = ("native", "narrow")
RESHAPED = {
    **dict.fromkeys(("chat: parts", "chat: calls", "chat: signed"), FORWARDED),  # as the client wrote them
    **dict.fromkeys(("responses: late system", "messages: late system"), (*FORWARDED, "hermes")),
    **dict.fromkeys(("chat: attachments", "responses: attachments", "messages: attachments"), ("deepseek",)),
    # DeepSeek refused these: a schema as a format, and a forced call while thinking.
    **dict.fromkeys(("responses: format", "messages: format"), ("deepseek",)),
    **dict.fromkeys(("chat: named", "responses: allowed", "messages: revealed"), ("deepseek",)),
}


def answer(body):
    calls = [("read", '{"path":"b.py","at":2.50}', "call_1")] if body.get("tools") else []
    return say(" {} ", calls)


def digest(body):
    """The order of a body's own fields is nothing to a cache. Within them, it is."""
    said = {"stream": False, **body}  # the release added that, and left out `"n": 1`
    said.pop("n", None)
    return hashlib.sha256(json.dumps(sorted(said.items())).encode()).hexdigest()[:16]


async def observe(home, name):
    seen = {}
    async with Upstream() as up, sites.DeepSeekSite() as site:
        up.default = answer
        model = {"deepseek": "deepseek-flash", "account": site.model}.get(name, "m1")
        # Without a sign-in, an account's step is recorded and goes no further.
        async with World(home, {name: PROVIDERS[name](up, site)}, env={"DEEPSEEK_API_KEY": "sk-1"}) as world:
            for case, (route, body, headers) in REQUESTS.items():
                up.requests.clear()
                await world.call("POST", route, {"model": model, **body}, headers=headers)
                with closing(sqlite3.connect(world.store)) as database:
                    seen[case] = dict(zip(KEYS, database.execute(STEP).fetchone(), strict=True))
                seen[case]["sent"] = [digest(each) for each in up.requests]
    return seen


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_keys_and_bytes_are_those_of_the_release(tmp_path, provider):
    pinned = json.loads((PINS / "0.1.0.json").read_text())
    seen = await observe(tmp_path, provider)
    moved = [
        (case, key)
        for case, values in seen.items()
        for key, value in values.items()
        if value != pinned[f"{provider}, {case}"][key]
        and not (key == "sent" and provider in RESHAPED.get(case, ()))
    ]
    assert not moved, json.dumps(moved)


async def write():
    lines = []
    for provider in PROVIDERS:
        with tempfile.TemporaryDirectory() as home:
            seen = await observe(Path(home), provider)
        lines += [f'"{provider}, {case}": {json.dumps(values)}' for case, values in seen.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(asyncio.run(write()))
