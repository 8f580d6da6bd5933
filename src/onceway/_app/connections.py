"""What `setup` and `launch` learn from the home and its bridge, in order to connect a client."""

from pathlib import Path
from typing import Literal

from onceway._app import absences
from onceway._app.context import Context
from onceway._clients import changes, listing
from onceway._clients.agents import Choices
from onceway._clients.changes import Change


async def choices(context: Context, base_url: str, token_file: Path, model: str | None) -> Choices:
    """`model` is the one named on the command line."""
    models = await listing.fetch(base_url, context.home.token("api", context.env))
    if base_url == f"{context.home.address()}/v1":  # another bridge has a config of its own
        for absence in absences.in_listing(context.config, models):
            context.warn(absence)

    def offered(setting: str, name: str | None) -> listing.Model | None:
        if not (found := listing.find(models, name)) and name:
            context.warn(f"`{setting}` is {name}, which the bridge does not offer, so it is not used.")
        return found

    return Choices(
        base_url=base_url,
        token_file=token_file,
        models=models,
        chosen=None if model is None else listing.named(models, model),
        configured=offered("default_model", context.config.default_model),
        small=offered("small_model", context.config.small_model),
    )


def token_file(context: Context, kind: Literal["api", "admin"], copies: Path | None = None) -> Change:
    """A private file that a client can read the token from, so that its settings need not hold it.

    That is the home's own, unless a variable overrides it. Write the change, and give the client its path.
    """
    token, own = context.home.token(kind, context.env).encode(), context.home.path / f"{kind}-token"
    if (held := changes.read(own)) is not None and held.strip() == token:
        return Change(own, held, held, secret=True)
    copy = (copies or context.home.path / "clients") / own.name
    return Change(copy, changes.read(copy), token + b"\n", secret=True)
