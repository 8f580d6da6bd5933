"""What every `setup` command has in common: its flags, the bridge's model list, and the writing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from onceway._app import connections
from onceway._app.context import Context
from onceway._cli.output import say, warn
from onceway._cli.parameters import Flag
from onceway._clients import changes, diffs, listing
from onceway._clients.agents import Choices
from onceway._clients.changes import Change
from onceway._clients.listing import ASSUMED_WINDOW, Model
from onceway._core.errors import Problem
from onceway._system.files import expanded

_NAMED = 3
_WINDOW_REMEDY = "`context_window` in the provider's table, and run this again."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags:
    """The flags of every set-up.

    Parameters
    ----------
    dry_run
        Show the changes as a diff, and write nothing.
    undo
        Take out what set-up put in, and nothing else.
    home
        The client's own folder, if it is not the usual one.
    base_url
        The bridge's URL, with /v1. By default that of the running bridge.
    default_model
        The model that new sessions start with.
    retries
        How often the client may send a failed request again. By default its retries stay on, or are off
        if the default model is an account's.
    """

    dry_run: Flag = False
    undo: Flag = False
    home: Path | None = None
    base_url: str | None = None
    default_model: str | None = None
    retries: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=100))] = None

    @property
    def named_home(self) -> Path | None:
        return self.home and expanded(self.home).absolute()


NO_FLAGS = Flags()


async def connect(flags: Flags, context: Context) -> tuple[Choices, Change]:
    """Reads the bridge's model list; an undo has no need of it. The change is to the token's file."""
    if flags.base_url is not None:
        base_url = listing.checked_url(flags.base_url)
    elif address := context.home.address():
        base_url = f"{address}/v1"
    else:
        raise Problem(
            "The bridge is not running, so nothing was written. "
            "Start it with `onceway serve`, or name it with --base-url."
        )
    token = connections.token_file(context, "api")
    choices = await connections.choices(context, base_url, token.path, flags.default_model)
    return replace(choices, retries=flags.retries), token


def finish(planned: Sequence[Change], flags: Flags, next_steps: str = "") -> None:
    """Shows the changes or writes them, in their order."""
    if not any(change.needed for change in planned):
        say("There is nothing to undo." if flags.undo else "Nothing to change: it is set up like this.")
    elif flags.dry_run:
        say(f"{diffs.shown(planned)}\n\nThis was a dry run: nothing was written.")
    else:
        edited = [change for change in planned if change.users and change.needed]
        backups = changes.write(planned)
        for change in edited:
            say(f"{'Removed' if change.after is None else 'Wrote'} {change.path}")
        if not edited:
            say("The client's settings stay as they are. Only files of onceway's own have changed.")
        for backup in backups:
            say(f"The earlier version is in {backup}")
    if next_steps and not flags.dry_run:
        say(f"\n{next_steps}")


def starts_with(default: Model | None, choices: Choices) -> str:
    if default:
        return f"New sessions start with {default.name}."
    return f"Your default model stays. To change that, add --default-model {choices.usual.name}."


def warn_of_windows(
    models: Sequence[Model], smallest: int, lead: str = "If the model can take more,"
) -> None:
    """Below `smallest`, the client's own prompt and tools leave a task no room. `lead` begins the remedy."""
    if unknown := [model for model in models if model.context_window is None]:
        assumed = f"is unknown, and taken to be {ASSUMED_WINDOW:,} tokens"
        warn(f"\nThe window of {_some(unknown)} {assumed}. To change that, set {_WINDOW_REMEDY}")
    if small := [model for model in models if model.window < smallest]:
        tight = f"leaves this client too little room: it needs about {smallest:,} tokens"
        warn(f"\nThe window of {_some(small)} {tight}. {lead} raise {_WINDOW_REMEDY}")


def _some(models: Sequence[Model]) -> str:
    more = f" and {len(models) - _NAMED} more" if len(models) > _NAMED else ""
    return ", ".join(model.name for model in models[:_NAMED]) + more
