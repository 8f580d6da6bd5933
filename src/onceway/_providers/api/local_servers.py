"""Ollama and llama.cpp: how each is told from other servers, and what it says of a model beyond its list."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from msgspec import structs

from onceway._core.prompts import Prompt
from onceway._core.shapes import at
from onceway._providers.api.endpoint import Endpoint, LookupFailed
from onceway._providers.api.listings import Entries
from onceway._providers.protocol import Model
from onceway._providers.services.addresses import host_of
from onceway._wire import chat
from onceway._wire.counts import count
from onceway._wire.ollama import write_request
from onceway._wire.ollama.read_reply import OllamaReply
from onceway._wire.protocol import Outgoing, RequestWriter, Wire
from onceway._wire.quirks import Quirks

# Room for any agent's first request, and in the memory of a laptop. Ollama's own default can be 4,096.
OLLAMA_WINDOW = 32_768

_OLLAMA_CLOUD = "ollama.com"  # where a window takes none of the user's memory
_TOKENS = r"[1-9][0-9]{0,8}"
_NUM_CTX = re.compile(rf"^num_ctx\s+({_TOKENS})$", re.MULTILINE)
_EFFORTS = ("none", "low", "medium", "high")


class LocalServer(Protocol):
    service: str  # its row in the table
    only_wire: Wire | None  # on which it must be spoken to, whatever the `kind`

    async def is_there(self, entries: Entries) -> bool:
        """From the list of models, which may be empty, and at most one GET. Raises LookupFailed if unsure."""

    async def described(self, models: Sequence[Model], entries: Entries) -> Sequence[Model]: ...


def candidates(
    service: str | None, endpoint: Endpoint, root: str, env: Mapping[str, str], model: Callable[[str], Model]
) -> list[LocalServer]:
    """What a server of this service may turn out to be. `model` gives one as the bridge lists it."""
    both: list[LocalServer] = [LlamaCpp(endpoint, root), Ollama(endpoint, root, env, model)]
    return [each for each in both if service in (None, each.service)]


class LlamaCpp:
    service = "llamacpp"
    only_wire: Wire | None = None

    def __init__(self, endpoint: Endpoint, root: str) -> None:
        self._endpoint, self._root = endpoint, root

    async def is_there(self, entries: Entries) -> bool:
        return any(
            each.get("owned_by") == "llamacpp" or at(each, "meta", "n_ctx") for each in entries.values()
        )

    async def described(self, models: Sequence[Model], entries: Entries) -> Sequence[Model]:
        """A server with one model answers to any id."""
        if len(entries) > 1:
            return models
        props = await _asked(self._endpoint, f"{self._root}/props")
        window = count(next(iter(entries.values()), None), "meta.n_ctx")
        window = window or count(props, "default_generation_settings.n_ctx")
        sees = not isinstance(takes := at(props, "modalities"), dict) or any(takes.values())
        return [structs.replace(each, context_window=window or None, images=sees) for each in models]


class Ollama:
    service = "ollama"

    def __init__(
        self, endpoint: Endpoint, root: str, env: Mapping[str, str], model: Callable[[str], Model]
    ) -> None:
        api = structs.replace(
            chat.API, request_writer=self._writer, reply_builder=OllamaReply, models_path="/v1/models"
        )
        self.only_wire: Wire | None = structs.replace(chat.WIRE, api=api)
        self._endpoint, self._root, self._env, self._model = endpoint, root, env, model
        self._shown: dict[str, tuple[object, Any]] = {}  # for each model, its date and what was said of it
        self._loaded: dict[str, int] = {}  # the largest window that each has been seen with

    async def is_there(self, entries: Entries) -> bool:
        """KoboldCpp answers this too, and has a window of its own."""
        if any(each.get("owned_by") == "koboldcpp" for each in entries.values()):
            return False
        try:
            answer = await self._endpoint.look_up(f"{self._root}/api/version")
        except LookupFailed as failure:
            if failure.is_down:
                raise
            return False
        return isinstance(answer, dict) and answer.keys() == {"version"}

    async def described(self, models: Sequence[Model], entries: Entries) -> Sequence[Model]:
        running = at(await _asked(self._endpoint, f"{self._root}/api/ps"), "models")
        for each in running if isinstance(running, list) else ():
            name, window = str(at(each, "name")), count(each, "context_length") or 0
            self._loaded[name] = max(window, self._loaded.get(name, 0))
        found = [*filter(None, await asyncio.gather(*(self._described(each, entries) for each in models)))]
        short = {each.id.removesuffix(":latest"): each for each in found}
        ids = {each.id for each in found}
        return found + [
            structs.replace(e, id=name, listed=False) for name, e in short.items() if name not in ids
        ]

    def _writer(self, quirks: Quirks) -> RequestWriter:
        def write(prompt: Prompt) -> Outgoing:
            model = self._model(prompt.model)
            window = model.context_window or OLLAMA_WINDOW
            return write_request.write(prompt, quirks, window, thinks=bool(model.reasoning_levels))

        return write

    async def _described(self, model: Model, entries: Entries) -> Model | None:
        """None for one that only embeds."""
        name = model.id if ":" in model.id else f"{model.id}:latest"
        shown = await self._show(model.id, at(entries, name, "created"))
        able = at(shown, "capabilities")
        able = able if isinstance(able, list) else ["completion", "vision"]
        if "embedding" in able and "completion" not in able:
            return None
        return structs.replace(
            model,
            images="vision" in able,
            context_window=self._window(name, shown),
            reasoning_levels=_EFFORTS if "thinking" in able else (),
        )

    async def _show(self, model: str, date: object) -> Any:
        earlier, shown = self._shown.get(model, (None, None))
        if shown is None or earlier != date:
            shown = await _asked(self._endpoint, f"{self._root}/api/show", {"model": model}) or shown
            self._shown[model] = date, shown
        return shown

    def _window(self, name: str, shown: Any) -> int:
        """What the model's file sets; else the usual one, or a larger one that it was loaded with."""
        info = at(shown, "model_info")
        trained = at(info, f"{at(info, 'general.architecture')}.context_length")
        trained = trained if type(trained) is int and trained > 0 else None
        if trained and (at(shown, "remote_host") or host_of(self._root) == _OLLAMA_CLOUD):
            return trained
        usual = self._env.get("OLLAMA_CONTEXT_LENGTH", "").strip()
        least = int(usual) if re.fullmatch(_TOKENS, usual) else OLLAMA_WINDOW
        own = _NUM_CTX.search(str(at(shown, "parameters")))
        wanted = int(own[1]) if own else max(least, self._loaded.get(name, 0))
        return min(wanted, trained or wanted)


async def _asked(endpoint: Endpoint, url: str, body: Mapping[str, str] | None = None) -> Any:
    """None if it does not say."""
    with suppress(LookupFailed):
        return await endpoint.look_up(url, body=body)
    return None
