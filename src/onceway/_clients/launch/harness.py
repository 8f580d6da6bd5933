"""Harness, with `--patch`."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from onceway._clients.harness import profiles, rows
from onceway._clients.harness.profiles import Installation
from onceway._clients.harness.yaml_nodes import flow
from onceway._clients.launch.plans import Asked, Launch, Menu, take_option
from onceway._core.shapes import at
from onceway._system.plugin_reports import Profile

_SHIPPED = ("headless", "web", "sdk", "sdk-minimal", "acp")
_OF_THE_WEB = ("--host", "--port", "--no-open")


def plan(asked: Asked) -> Launch:
    home, path = profiles.usual_home(asked.env), asked.folder / "onceway.patch.yml"
    patches, arguments = take_option(asked.arguments, "--patch")
    name, arguments = _profile(arguments, home)
    installation = Installation(home, cast(Profile, name))
    guards = at(installation.effective(rows.PLUGIN), "config")  # those that a set-up chose
    choices = rows.Choices(
        **vars(asked.choices),
        profile="web" if name == "web" else "headless",
        admin_token_file=asked.admin_token_file,
        goal_review=at(guards, "goalReview") is not False,
        stop_on_error=at(guards, "stopOnError") is True,
        stop_on_read_error=at(guards, "stopOnReadError") is True,
    )
    patch, _ = installation.overlay(choices, asked.default, profiles.SHIPPED_PLUGIN)
    layers = [word for each in (*patches, str(path)) for word in ("--patch", each)]
    menu = Menu(installation.patch, {rows.DEFAULT_MODEL: rows.is_ours})
    return Launch(
        ["--profile", name, *layers, *arguments], {"DSH_HOME": str(home)}, {path: flow(patch).encode()}, menu
    )


def _profile(arguments: Sequence[str], home: Path) -> tuple[str, list[str]]:
    """As `dsh` takes it. If none is named, a task runs headless, and otherwise the web page opens."""
    named, rest = take_option(arguments, "--profile")
    if named:
        return named[-1], rest
    if rest and rest[0] in (*_SHIPPED, *(each.name for each in home.glob("profiles/*"))):
        return rest[0], rest[1:]
    return "web" if not rest or rest[0].startswith(_OF_THE_WEB) else "headless", rest
