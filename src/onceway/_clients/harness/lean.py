"""A small set of tools without subagents: the shell and its jobs, files, search and goals."""

from typing import Any

from onceway._clients.documents import Key
from onceway._clients.harness.patch import INSERT
from onceway._clients.harness.yaml_nodes import is_js, js

PRESETS: Key = ("agent-preset-registry", "config")
_PRESET = "onceway-lean"
_LEFT_OUT = (
    "tool-subagent",
    "tool-subagent-fork",
    "tool-subagent-control",
    "tool-subagent-list-agents",
    "tool-workflow",
    "tool-web",
    "tool-skill",
    "tool-todo",
    "plan-mode",
)


def _part(name: str, package: str = "", **fields: Any) -> dict[str, Any]:
    return {"id": name, "name": f"@deepseek-ai/dsh-{package or name}", **fields}


_PARTS = [
    _part("persona", config={"prefix": "You are a coding agent."}),
    _part("agent-instructions", config={"maxBytes": 65536}),
    _part("tool-bash", disabled=js('process.platform === "win32"')),
    _part("tool-pwsh", disabled=js('process.platform !== "win32"')),
    _part("tool-jobs"),
    _part("tool-fs"),
    _part("tool-fs-search", config={"sampleOverCapGlobResults": False}),
    _part("command-goal"),
    _part("tool-goal"),
    {
        "id": "compaction",
        "name": "cordis:group",
        "group": True,
        "isolate": {"compaction": True, "toolResultPruner": True},
        "config": [
            _part("compaction-basic"),
            _part("command-compact"),
            _part("tool-result-pruner", "compaction-tool-result-pruner"),
        ],
    },
]

HEADLESS: dict[Key, Any] = {(row, "disabled"): True for row in _LEFT_OUT}


def with_presets(current: Any) -> dict[Key, Any]:
    """Chosen as the Settings page would choose it. Without a `default` beside that, no preset would load.

    So the two are one value, which stays whole if the user chooses another preset before an undo.
    """
    theirs = current if isinstance(current, dict) and not is_js(current) else {}
    row, config = f"preset-{_PRESET}", {"id": _PRESET, "order": 10, "plugins": _PARTS}
    return {
        (INSERT, row): _part(row, "agent-preset", config=config),
        PRESETS: {"default": "standard"} | theirs | {"selectedDefault": _PRESET},
    }
