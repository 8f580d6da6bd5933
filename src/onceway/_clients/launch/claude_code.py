"""Claude Code, with `--settings`. Variables alone would lose to `env` in the user's own settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onceway._clients import claude_code
from onceway._clients.claude_code import DENIED, MODEL, NO_FALLBACK, RETRIES, Installation
from onceway._clients.documents import Key, Unfit
from onceway._clients.edits import SettingsFile
from onceway._clients.jsonc import Jsonc
from onceway._clients.launch.plans import Asked, Launch, Menu, laid_over, take_option
from onceway._core.errors import Problem
from onceway._system.files import read_text

_OF_A_PROJECT = (Path(".claude/settings.json"), Path(".claude/settings.local.json"))
_HEADERS, _STATUS_LINE = "ANTHROPIC_CUSTOM_HEADERS", ("statusLine",)
_USUAL_RETRIES = "10"


def plan(asked: Asked) -> Launch:
    """A second `--settings` would replace ours, so ours starts as a copy of the user's."""
    given, arguments = take_option(asked.arguments, "--settings")
    user, path = Installation.locate(asked.env).file, asked.folder / "settings.json"
    try:
        own = Jsonc(_text(given[-1]) if given else "")
        layers: list[SettingsFile | Jsonc] = [
            user,
            *(SettingsFile(each.absolute(), Jsonc) for each in _OF_A_PROJECT),
            own,
        ]
        text = laid_over(own, _wanted(asked, layers, own.get(DENIED), user))
    except Unfit as unfit:
        raise Problem(f"What --settings names cannot be used: {unfit}.") from None
    menu = Menu(user, {MODEL: lambda name: name is None or asked.offers(name)})
    return Launch(["--settings", str(path), *arguments], files={path: text.encode()}, menu=menu)


def _text(given: str) -> str:
    return given if given.lstrip().startswith("{") else read_text(Path(given))


def _wanted(
    asked: Asked, layers: Sequence[SettingsFile | Jsonc], denied: Any, user: SettingsFile
) -> dict[Key, Any]:
    def held(key: Key) -> list[Any]:
        return [value for layer in layers if (value := layer.get(key)) is not None]

    choices, default = asked.choices, asked.default
    saved = {name: each[name] for each in held(("env",)) if isinstance(each, dict) for name in each}
    wanted = claude_code.wanted(choices, default, saved, denied, asked.env)
    for key in [key for key, value in wanted.items() if value is None and held(key)]:
        several = isinstance(held(key)[-1], list)
        wanted[key] = [model.name for model in choices.models] if several else default.name
    # The user's own headers are for another address, and may hold its key.
    wanted["env", _HEADERS] = "\n".join(f"{name}: {value}" for name, value in choices.headers.items())
    wanted["env", NO_FALLBACK] = ""
    if user.wrote(("env", RETRIES)):
        wanted.setdefault(("env", RETRIES), _USUAL_RETRIES)
    if not held(_STATUS_LINE):
        wanted[_STATUS_LINE] = {"type": "command", "command": claude_code.shell_command(asked.statusline)}
    return wanted
