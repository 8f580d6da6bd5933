"""`setup`, with one subcommand for each client."""

from cyclopts import App

app = App(name="setup", help="Connect a client to the bridge.\n\nExample: `onceway setup harness`")


def _add(name: str, target: str, client: str) -> None:
    """The list of commands imports none of them, so it has to be given their help."""
    summary = f"Connect {client} to the bridge.\n\nExample: `onceway setup {name}`"
    app.command(f"onceway._cli.setup.{target}", name=name, help=summary)


_add("harness", "harness:harness", "DeepSeek Harness")
_add("opencode", "opencode:opencode", "OpenCode")
_add("codex", "codex:codex", "Codex")
_add("claude-code", "claude_code:claude_code", "Claude Code")
