"""The clients that need a form of their own. A session header does not tell: any program may send one."""

from onceway._wire.protocol import Headers


def is_claude_code(headers: Headers) -> bool:
    return headers.get("user-agent", "").startswith("claude-cli/")


def is_codex(headers: Headers) -> bool:
    return "x-codex-turn-metadata" in headers or headers.get("originator", "").startswith("codex")


def is_opencode(headers: Headers) -> bool:
    return headers.get("user-agent", "").startswith("opencode/")
