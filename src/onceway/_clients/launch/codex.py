"""Codex, with `-c KEY=VALUE` for each setting."""

from typing import Any

from onceway._clients import agents, codex, codex_catalog, toml
from onceway._clients.codex import COMPACT_AT, EFFORT, MODEL, OUR_PROVIDER, WINDOW, Installation
from onceway._clients.documents import Key
from onceway._clients.edits import KEEP
from onceway._clients.launch.plans import Asked, Launch, Menu

_USUAL_RETRIES = {"request_max_retries": 4, "stream_max_retries": 5}


def plan(asked: Asked) -> Launch:
    choices, default, catalog = asked.choices, asked.default, asked.folder / "models.json"
    config = Installation.locate(asked.env).config
    # A flag cannot take away what the user has set for another model, so it gives this model's value.
    instead: dict[Key, Any] = {
        WINDOW: default.window,
        COMPACT_AT: default.window - agents.output(default),
        EFFORT: "high" if "high" in default.efforts else default.efforts[-1],
    }
    wanted, flags = codex.wanted(choices, default, catalog, config), []
    if config.get((*OUR_PROVIDER, "request_max_retries")) is not None:  # Codex merges ours into a set-up's
        wanted[OUR_PROVIDER] = _USUAL_RETRIES | wanted[OUR_PROVIDER]
    for key, value in wanted.items():
        if value is None and config.get(key) is not None:
            value = instead.get(key, default.name)
        if value is not None and value is not KEEP:
            flags += ["-c", f"{'.'.join(key)}={toml.inline(value).as_string()}"]
    menu = Menu(config, {MODEL: asked.offers, EFFORT: bool})
    files = {catalog: codex_catalog.written(choices.models)}
    return Launch([*flags, *asked.arguments], files=files, menu=menu)
