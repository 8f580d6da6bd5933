"""What the config names and the bridge's model list lacks. Requests pass over it without a word."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from onceway._app.config import Config
from onceway._clients.listing import Model
from onceway._core.wording import printable
from onceway._providers.api.settings import Settings


def in_listing(config: Config, models: Sequence[Model]) -> Iterator[str]:
    answering = {model.provider for model in models}
    if silent := [name for name in config.providers if name not in answering]:
        yield f"No model came from {', '.join(silent)}. `onceway doctor --online` says why."
    names = {name for model in models for name in model.names}
    for provider, settings in config.providers.items():
        if provider in answering and isinstance(settings, Settings):  # others also take ids that they hide
            yield from of_targets(config, provider, names)


def of_targets(config: Config, provider: str, offered: Collection[str]) -> Iterator[str]:
    """`offered` holds the provider's models, as `provider/id`. Ollama's also answer without `:latest`."""
    own = [name for name in offered if name.startswith(f"{provider}/")]
    for alias, targets in config.models.items():
        for target in targets:
            if target.startswith(f"{provider}/") and {target, f"{target}:latest"}.isdisjoint(own):
                guess = "".join(f" Did you mean {name}?" for name in get_close_matches(target, own, 1))
                yield printable(f"{target}, a target of {alias}, is not on offer, so it is skipped.{guess}")
