import asyncio
import json
from contextlib import AsyncExitStack
from functools import cache
from unittest import mock

import pytest

from onceway._app import tuning
from onceway._providers.sites.deepseek import keccak, proof
from onceway._server import api as routes
from onceway._store.database import Server
from tests.support.deepseek_api import DeepSeekApi
from tests.support.postgres import Postgres
from tests.support.upstream import Upstream
from tests.support.world import World, openai


def pytest_configure():
    tuning.start_without_collecting()


def pytest_collection_finish():
    """Else every full collection walks through all the tests and SDKs."""
    tuning.collect_less()


def pytest_asyncio_loop_factories():
    """The loop that a bridge runs on."""
    return {"loop": tuning.quicker_loop() or asyncio.new_event_loop}


@pytest.fixture(scope="session", autouse=True)
def proofs_in_this_process():
    """Else each generation on DeepSeek starts a Python. test_proof.py has the real one."""
    search = cache(keccak.search)

    async def solve(challenge):
        prefix = f"{challenge.salt}_{challenge.expire_at}_".encode()
        return search(prefix, bytes.fromhex(challenge.challenge), challenge.difficulty)

    with mock.patch.object(proof, "solve", solve):
        yield


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if marked("both_stores") and not marked("sqlite_only") and "store_env" in metafunc.fixturenames:
        metafunc.parametrize("store_env", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
async def api():
    async with DeepSeekApi() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def store_env(request):
    """The variables that choose the store. It is SQLite, unless the test is marked `both_stores`."""
    if getattr(request, "param", None) != "postgres":
        yield {}
    elif {"place", "database_url"} & set(request.fixturenames):
        yield {"ONCEWAY_DATABASE_URL": request.getfixturevalue("database_url")}
    else:
        with request.getfixturevalue("postgres").emptied_store() as url:
            yield {"ONCEWAY_DATABASE_URL": url}


@pytest.fixture
def place(store_env, tmp_path):
    """That store, for a home at `tmp_path`."""
    return Server(store_env["ONCEWAY_DATABASE_URL"]) if store_env else tmp_path / "onceway.db"


@pytest.fixture
async def upstream():
    async with Upstream() as server:
        yield server


@pytest.fixture
async def new_world(tmp_path, upstream, store_env):
    """Starts a bridge whose provider `work` is the scripted upstream, with these settings."""
    async with AsyncExitStack() as stack:

        async def start(*, env=None, top=None, **settings):
            providers, env = {"work": openai(upstream, **settings)}, store_env | (env or {})
            return await stack.enter_async_context(World(tmp_path / "home", providers, env=env, **top or {}))

        yield start


@pytest.fixture
async def world(new_world):
    return await new_world(repair=False)


@pytest.fixture
def asked(monkeypatch):
    """The body of each request that reaches the bridge, even one that goes no further."""
    bodies, read_body = [], routes.read_body

    async def noting(request):
        body = await read_body(request)
        bodies.append(json.loads(body))
        return body

    monkeypatch.setattr(routes, "read_body", noting)
    return bodies


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Tests print lone surrogates on purpose, and a parallel worker cannot send those in a report."""
    report = yield
    report.sections = [
        (name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections
    ]
    return report
