"""The coding agents that the bridge knows, and what is particular to each. Any other caller is a program."""

import re
from collections.abc import Mapping

from msgspec import Struct

from onceway._core.errors import Stop

LAUNCH_HEADER = "x-onceway-launch"  # `launch` has its client send this, with the launch's id


class Agent(Struct, frozen=True, kw_only=True):
    name: str
    title: str  # as its users write it
    user_agent: str  # how that header begins
    other_headers: Mapping[str, str] = {}  # and how these do. A session header does not tell.

    # What makes it drop a partial reply and send the request again.
    needs_a_cut: bool = False  # after an error event it would send again without streaming, or not at all
    needs_status_in_words: bool = False  # it searches an error's message for one
    needs_retry_after: bool = False  # it gives up on a 429 without one
    gives_up_on: str = ""  # a pattern that outweighs any status in a message
    keeps_closed_parts: bool = False  # of a reply that then fails, so none is closed until the reply is whole
    cut_note: str = ""  # words of the message that it adds when it asks again after a cut

    # What makes it stop, compact or wait.
    needs_a_closed_block: bool = False  # before a stop within a stream, or it sends again without streaming
    stop_type: str = ""  # the one type of error after which it does not try again with fewer features
    overflow_in_a_stream: bool = False  # it compacts only on the code of a failed response
    overflow_as_json: bool = False  # within a stream, it reads a code only from a message that is itself JSON
    ignores_comments: bool = False  # they are no sign of life to it

    # What it sends back.
    edits_calls: bool = False  # it fills in defaults, drops a `cd` and trims lines
    returns_reasoning_text: bool = False  # so a sealed copy would only be carried twice

    def message(self, stop: Stop) -> str:
        """The stop in the words that this client acts on."""
        message = str(stop)
        if not (stop.retryable and self.needs_status_in_words):
            return message
        if self.gives_up_on and stop.attempt and re.search(self.gives_up_on, message):
            message = f"The request can be sent again. `onceway show {stop.attempt}` has the cause."
        return f"{message} (HTTP {stop.status})"


CLAUDE_CODE = Agent(
    name="claude-code",
    title="Claude Code",
    user_agent="claude-cli/",
    needs_a_cut=True,
    keeps_closed_parts=True,
    cut_note="was cut off",
    needs_a_closed_block=True,
    stop_type="policy_blocked",
    edits_calls=True,
)
CODEX = Agent(
    name="codex",
    title="Codex",
    user_agent="codex",
    other_headers={"originator": "codex", "x-codex-turn-metadata": ""},
    needs_retry_after=True,
    keeps_closed_parts=True,
    overflow_in_a_stream=True,
    ignores_comments=True,
    returns_reasoning_text=True,
)
OPENCODE = Agent(
    name="opencode",
    title="OpenCode",
    user_agent="opencode/",
    needs_status_in_words=True,
    overflow_as_json=True,
)
HARNESS = Agent(
    name="harness",
    title="Harness",
    user_agent="deepseek-harness/",
    needs_status_in_words=True,
    gives_up_on=r"(?i)\b(?:400|413)\b|invalid.?request|(?:payload|body).too.large|length.limit.exceeded",
)

KNOWN = (CLAUDE_CODE, CODEX, OPENCODE, HARNESS)
_PROGRAM = Agent(name="", title="", user_agent="")


def recognised(headers: Mapping[str, str]) -> Agent | None:
    for agent in KNOWN:
        for name, start in (("user-agent", agent.user_agent), *agent.other_headers.items()):
            if name in headers and headers[name].startswith(start):
                return agent
    return None


def caller(headers: Mapping[str, str]) -> Agent:
    """A program's row has nothing particular."""
    return recognised(headers) or _PROGRAM
