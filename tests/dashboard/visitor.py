"""The dashboard over plain HTTP, as its page's script asks for it."""

import html
import json
import re
from dataclasses import dataclass
from http.cookies import SimpleCookie

from tests.dashboard.browser import link


@dataclass
class Visitor:
    world: object
    cookie: str
    key: str

    @property
    def headers(self):
        return {"Cookie": self.cookie, "x-onceway-key": self.key}

    async def call(self, method, path, body=None, **headers):
        headers = {**self.headers, **headers}
        return await self.world.call(method, f"/dashboard/{path}", body, token=None, headers=headers)

    async def html(self, path):
        answer = await self.call("GET", path)
        assert answer.status == 200, answer.body
        return answer.body.decode()

    async def text(self, path):
        return text_of(await self.html(path))

    async def way(self, attempt):
        """What the button that confirms would send."""
        return json.loads(html.unescape(re.search('data-go="(.*?)"', await self.html(f"way/{attempt}"))[1]))


async def open_link(world, url, method="GET"):
    return await world.call(method, url.removeprefix(world.origin), token=None)


async def visit(world):
    answer = await open_link(world, await link(world))
    ((name, cookie),) = SimpleCookie(answer.headers["Set-Cookie"]).items()
    key = re.search('name="key" content="(.+?)"', answer.body.decode())[1]
    return Visitor(world, f"{name}={cookie.value}", key)


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())
