"""What has been released stays: commands, flags, routes, settings, variables, codes, metrics and exports.

surface.txt only grows. `python -m tests.test_surface` adds what is new to it.
"""

import tomllib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin
from unittest.mock import Mock

from msgspec import inspect

import onceway
from onceway import providers, toolcalls
from onceway._app import config, kinds, variables
from onceway._providers.services.table import SERVICES
from onceway._server import metrics
from onceway._server.admin import Admin
from onceway._server.api import Api
from onceway._server.transfer import TransferRoutes
from onceway.providers import testing
from scripts.sections.codes import codes
from scripts.sections.commands import commands
from scripts.sections.settings import settings

PINNED = Path(__file__).with_name("surface.txt")
INTERNAL = ("/dashboard", "/admin/plugin/", "/admin/line")  # they change with our own callers


def surface():
    yield from (f"python {name}" for name in onceway.__all__)
    yield from (f"python toolcalls.{name}" for name in toolcalls.__all__)
    yield from plug_in_protocol()
    project = tomllib.loads((PINNED.parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    yield from (f"extra {name}" for name in project["optional-dependencies"])
    yield from (f"service {name}" for name in SERVICES)
    yield from (f"code {name}" for name in codes())
    yield from (f"metric {name}" for name in metrics._FAMILIES)
    rules = (
        variables._TOP,
        variables._EVERY_PROVIDER,
        variables._EVERY_ACCOUNT,
        *variables._BY_KIND.values(),
    )
    yield from (f"variable {name}" for each in rules for name in each)
    for words, app in commands():
        yield (command := f"command {' '.join(words)}")
        arguments = app.assemble_argument_collection() if app.default_command else ()
        yield from (
            f"{command} {name}" for each in arguments if each.parse for name in each.names if name[0] == "-"
        )
    for routes in (Api(Mock(), Mock(), Mock()), Admin(Mock(), Mock()), TransferRoutes(Mock())):
        public = [each for each in routes.routes() if not each.path.startswith(INTERNAL)]
        yield from (f"route {each.method} {each.path}" for each in public)
    tables = {"top": config._File} | {kind: kinds.settings_of(kind) for kind in kinds.MODULES}
    tables["plug-in"] = kinds.settings_of("any other")
    for name, table in tables.items():
        yield from (f"setting {name} {key.strip('`')}" for key, *_ in settings(inspect.type_info(table)))


def plug_in_protocol():
    yield from (f"python providers.testing.{name}" for name in testing.__all__)
    for name in providers.__all__:
        yield f"python providers.{name}"
        if is_dataclass(kind := getattr(providers, name)):
            for place, each in enumerate(fields(kind)):
                yield f"python providers.{name}.{each.name}{'' if each.kw_only else f' at {place}'}"
                if get_origin(each.type) is Literal:
                    yield from (f"python providers.{name}.{each.name} {word}" for word in get_args(each.type))
    yield f"python providers.Provider needs {' '.join(sorted(providers.Provider.__abstractmethods__))}"


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def test_nothing_that_was_released_is_gone():
    assert pinned() - set(surface()) == set()


def test_whatever_is_new_is_pinned():
    assert set(surface()) - pinned() == set(), "run `python -m tests.test_surface`"


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | set(surface()))), encoding="utf-8")
