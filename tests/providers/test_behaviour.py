"""The tests that plug-ins are given, on the built-in kinds and on the example, as pip installs it."""

import json
import runpy
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from onceway.providers import Call, Lost, Refused, Text
from onceway.providers.testing import Behaviour, Script
from tests.support.apis import APIS, KEY
from tests.support.upstream import cut, say, status

EXAMPLE = Path(__file__).parents[2] / "examples" / "provider-plugin"


def played(events, api):
    text = "".join(each.text for each in events if isinstance(each, Text))
    calls = [(each.name, each.arguments) for each in events if isinstance(each, Call)]
    match events[-1]:
        case Refused("busy"):
            return status(429, api.error("Slow down.", "rate_limit_error"))
        case Refused("key", detail):
            return status(401, api.error(detail, "authentication_error"))
        case Lost():
            return cut(text, calls)
    return say(text, calls)


class TestBuiltIn(Behaviour):
    @pytest.fixture(autouse=True, params=APIS)
    def _each_api(self, request, monkeypatch):
        monkeypatch.setattr(Script, "key", KEY)  # the only one that the simulators take
        self.simulator = request.param

    @asynccontextmanager
    async def serve(self, script):
        async with self.simulator([script.model]) as api:
            api.default = lambda body: played(script.answer(json.dumps(body)), api)
            yield api.table()


@pytest.fixture(scope="module")
def installed_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run(
        [*pip, "--target", folder / "site", shutil.copytree(EXAMPLE, folder / "source")], check=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "site")
        yield


@pytest.mark.usefixtures("installed_example")
class TestTheExample(runpy.run_path(EXAMPLE / "test_lines.py")["TestLines"]):
    pass
