"""The adapter. It loads the model at the first request, and again if the model's process has died."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

import aiohttp

from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.events import Event, Finished, Lost, Refused
from onceway._core.prompts import Prompt
from onceway._providers import http
from onceway._providers.local import completion, header, source
from onceway._providers.local.runtime import Job, Runtime
from onceway._providers.local.settings import Settings
from onceway._providers.protocol import Context, Gate, Model, Profile
from onceway._wire import errors

# No token is anywhere near this long, so a longer prompt cannot fit, and need not be tokenized.
_MOST_CHARACTERS_A_TOKEN = 128


class LocalModel:
    def __init__(self, settings: Settings, context: Context) -> None:
        self.profile = Profile(prompt_format="hermes", decode_text=True, on_this_machine=True)
        self._settings = settings
        self._context = context
        self._source = source.locate(settings.model, context.home, context.env)
        self._key = secrets.token_urlsafe(32)
        self._loading: asyncio.Task[Runtime | Problem] | None = None

    async def start(self) -> None:
        if self._source.repository is None:
            header.check(self._source.path)

    async def prepare(self) -> None:
        await self._runtime()

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        if loading is not None:
            loading.cancel()
            await asyncio.wait([loading])
            if not loading.cancelled() and isinstance(runtime := loading.result(), Runtime):
                await runtime.close()

    async def models(self) -> Sequence[Model]:
        return (Model(self._source.id, context_window=self._settings.context_window),)

    def secrets(self) -> Sequence[str]:
        return (self._key,)

    async def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        try:
            runtime = await self._runtime()
            tokens = await self._tokens(runtime, prompt)
        except Problem as problem:
            yield Refused("upstream_failure", str(problem))
            return
        window = runtime.ready.window
        if tokens is None:
            await gate.send(b"")
            yield Refused("context_length_exceeded", f"The model has room for {window} tokens.")
            return
        body = jsonio.dumps(completion.body(prompt, tokens, window))
        await gate.send(body, completion.notes(prompt))
        reader = completion.Reader(self._source.id, len(tokens))
        async with aclosing(_complete(runtime, body, reader, gate)) as events:
            async for event in events:
                yield event

    async def _tokens(self, runtime: Runtime, prompt: Prompt) -> list[int] | None:
        """None if the prompt leaves no room for a reply."""
        window = runtime.ready.window
        if sum(len(message.text) for message in prompt.messages) > window * _MOST_CHARACTERS_A_TOKEN:
            return None
        pieces = await asyncio.to_thread(runtime.template.render, prompt.messages, self._context.clock.now())
        tokens = await runtime.tokenize(pieces)
        return tokens if len(tokens) < window else None

    async def _runtime(self) -> Runtime:
        if self._loading is None:
            self._loading = asyncio.create_task(self._load(None))
        elif self._loading.done():
            earlier = self._loading.result()
            if isinstance(earlier, Problem) or not earlier.alive:
                self._loading = asyncio.create_task(self._load(earlier))
        # A client that tires of waiting must not end the download for the next one.
        loaded = await asyncio.shield(self._loading)
        if isinstance(loaded, Problem):
            raise Problem(str(loaded))
        return loaded

    async def _load(self, earlier: Runtime | Problem | None) -> Runtime | Problem:
        if isinstance(earlier, Runtime):
            await earlier.close()
        job = Job(
            path=str(self._source.path),
            repository=self._source.repository,
            key=self._key,
            window=self._settings.context_window,
            threads=self._settings.threads,
        )
        try:
            return await Runtime.launch(job, self._context.env)
        except Problem as problem:
            return problem


async def _complete(
    runtime: Runtime, body: bytes, reader: completion.Reader, gate: Gate
) -> AsyncGenerator[Event, None]:
    """The runtime stops generating when the connection closes."""
    try:
        async with await runtime.post("/completion", body) as response:
            if response.status != 200:
                words = await http.read_up_to(response, http.ERROR_BODY_BYTES)
                yield errors.refusal(response.status, words, {}, ())
                return
            async for data in response.content.iter_any():
                gate.record(data)
                for event in reader.feed(data):
                    yield event
                    if isinstance(event, Finished):
                        return
    except aiohttp.ClientError:
        pass
    raise Lost("the local model stopped before its reply was whole")
