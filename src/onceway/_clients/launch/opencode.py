"""OpenCode, with OPENCODE_CONFIG_CONTENT, which overrides all of its files."""

import json

from onceway._clients import opencode
from onceway._clients.documents import Unfit
from onceway._clients.jsonc import Jsonc
from onceway._clients.launch.plans import Asked, Launch, laid_over
from onceway._core.errors import Problem

_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_MOST_MODELS = 300  # a variable holds 128 KiB


def plan(asked: Asked) -> Launch:
    choices, default = asked.choices, asked.default
    needed = [model for model in (default, choices.small) if model]
    choices = opencode.nameable(choices.only([*dict.fromkeys([*choices.models[:_MOST_MODELS], *needed])]))
    wanted = opencode.Installation.locate(asked.env).wanted(choices, default)
    try:
        laid_over(content := Jsonc(asked.env.get(_VARIABLE, "")), wanted)
    except Unfit as unfit:
        raise Problem(f"{_VARIABLE} cannot be used: {unfit}.") from None
    compact = json.dumps(content.get(()), separators=(",", ":"), ensure_ascii=False)
    return Launch(asked.arguments, {_VARIABLE: compact})
