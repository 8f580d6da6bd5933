"""The coding agents that the bridge knows, and what is particular to each. Any other caller is a program."""

from msgspec import Struct

LAUNCH_HEADER = "x-onceway-launch"  # `launch` has its client send this, with the launch's id


class Agent(Struct, frozen=True, kw_only=True):
    name: str
    user_agent: str  # how that header begins
    cut_note: str = ""  # words of the message that it adds when it asks again after a cut
    needs_retry_after: bool = False  # it gives up on a 429 without one


CLAUDE_CODE = Agent(name="claude-code", user_agent="claude-cli/", cut_note="was cut off")
CODEX = Agent(name="codex", user_agent="codex", needs_retry_after=True)
OPENCODE = Agent(name="opencode", user_agent="opencode/")
HARNESS = Agent(name="harness", user_agent="deepseek-harness/")

KNOWN = (CLAUDE_CODE, CODEX, OPENCODE, HARNESS)


def recognised(user_agent: str) -> Agent | None:
    return next((agent for agent in KNOWN if user_agent.startswith(agent.user_agent)), None)
