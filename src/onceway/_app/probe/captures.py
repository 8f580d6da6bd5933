"""A probe's capture: writing it, and feeding one back to the parsers."""

import sys
from typing import cast

from onceway._app import kinds
from onceway._app.context import Context
from onceway._app.probe.running import Probe
from onceway._app.schema import BadSetting, convert
from onceway._core.errors import Problem
from onceway._operator.captures import document
from onceway._operator.captures.replay import Reading, replay
from onceway._providers import protocol
from onceway._providers.account import AccountProvider
from onceway._system import release

# The settings that choose a parser, by their headings.
_PARSER = {"kind": "kind", "transport": "transport", "program": "command"}


def text_of(probe: Probe) -> str:
    """A stage's message may quote the provider, so only its code goes in."""
    headings = {"version": release.version(), "platform": sys.platform}
    for name in (*_PARSER, "service"):
        if value := getattr(probe.settings, name, None):
            headings[name] = value
    for stage in probe.stages:
        headings[f"stage {stage.name}"] = f"{stage.status} {stage.code or ''}".rstrip()
    return document.write(headings, probe.calls)


def replayed(text: str, context: Context) -> list[Reading]:
    """It needs no config, since a capture names its kind of provider."""
    headings, calls = document.read(text)
    if not kinds.exists(kind := headings.get("kind", "")):
        raise Problem("That capture names no kind of provider, so there is no parser to feed it to.")
    account = None
    if kind in kinds.SITES.values():
        table = {key: headings[name] for name, key in _PARSER.items() if name in headings}
        try:
            settings = convert(table, kinds.settings_of(kind))
        except BadSetting as error:
            raise Problem(f"That capture cannot be read: {error}") from None
        own = protocol.Context(name="-", home=context.home.path, env={}, clock=context.clock)
        account = cast(AccountProvider, kinds.build(settings, own))
    return [replay(call, account) for call in calls]
