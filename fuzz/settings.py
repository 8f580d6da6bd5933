"""Any config file or .env gives a Problem or settings, and `budget set` changes one value of it or none."""

import contextlib
import io
import tempfile
from pathlib import Path

import tomlkit

from fuzz import inputs
from onceway._app import config_file
from onceway._app.context import Context
from onceway._core.errors import Problem
from onceway._core.shapes import parsed
from onceway._system.clock import SystemClock

SEEDS = inputs.seeds("settings")

FILES = {"toml": "config.toml", "values": "config.toml", "env": ".env"}
HOME = tempfile.TemporaryDirectory()


def as_toml(body):
    """`values` are written as JSON, in which the fuzzer can change one and keep the file well formed."""
    try:
        return tomlkit.dumps(parsed(body)).encode()
    except (TypeError, ValueError, RecursionError):
        return b"="


def opened():
    return Context({"ONCEWAY_HOME": HOME.name}, SystemClock())


def check(data):
    name, body = inputs.parted(data)
    if name not in FILES:
        return False
    for file in FILES.values():
        Path(HOME.name, file).unlink(missing_ok=True)
    Path(HOME.name, FILES[name]).write_bytes(as_toml(body) if name == "values" else body)
    with contextlib.redirect_stderr(io.StringIO()):
        try:
            before = opened().config.providers
            if name != "toml" or "deepseek" not in before:
                return True
            config_file.save_limits(opened(), "deepseek", "deepseek-web", {"replies": 7})
        except Problem:
            return False
    after = dict(opened().config.providers)
    assert after.pop("deepseek").budget.replies == 7
    assert after == {other: each for other, each in before.items() if other != "deepseek"}
    return True
