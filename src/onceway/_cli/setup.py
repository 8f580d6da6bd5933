"""`setup`, with one subcommand for each client."""

from cyclopts import App

app = App(name="setup", help="Connect a client to the bridge.\n\nExample: `onceway setup harness`")
app.command("onceway._cli.setup_harness:harness", name="harness")
app.command("onceway._cli.setup_opencode:opencode", name="opencode")
app.command("onceway._cli.setup_codex:codex", name="codex")
app.command("onceway._cli.setup_claude_code:claude_code", name="claude-code")
