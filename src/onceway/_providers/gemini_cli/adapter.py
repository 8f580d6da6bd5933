"""One run of the program for each generation: get it ready, hand over the prompt, read the reply, end it."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, aclosing

from onceway._core import keys, limits
from onceway._core.errors import Problem
from onceway._core.events import Event, Located, Lost
from onceway._core.prompts import Cursor, Prompt
from onceway._providers import recording
from onceway._providers.account import (
    AccountProvider,
    Needs,
    Sent,
    safe,
    scrubbed,
    text_of,
    thinking_as_asked,
)
from onceway._providers.gemini_cli import surroundings
from onceway._providers.gemini_cli.acp import Acp
from onceway._providers.gemini_cli.acp_settings import REROUTED
from onceway._providers.gemini_cli.agy import Agy
from onceway._providers.gemini_cli.child import Child, running
from onceway._providers.gemini_cli.program import Program, Run, UnknownFlag
from onceway._providers.gemini_cli.settings import Settings
from onceway._providers.protocol import Context, Gate, Model, Profile
from onceway._providers.sites.refusals import Refusal

START_SECONDS = 90  # a signed-out `agy` waits a minute for a sign-in before it says so
_START_BYTES = 8 * limits.REPLY_BYTES  # `gemini` first repeats the conversation so far

log = logging.getLogger("onceway")


class GeminiCli:
    def __init__(self, settings: Settings, context: Context) -> None:
        self.profile = Profile(
            prompt_format=settings.tools, decode_text=True, memory="linear", counts_http=False
        )
        self._settings, self._context = settings, context
        self._program: Program = Agy() if settings.program == "agy" else Acp()
        self._env = surroundings.inherited(context.env, settings.pass_env)

    async def start(self) -> None:
        """None of this stops the bridge, which may have other providers."""
        if self._settings.program == "gemini":
            for slug in sorted(REROUTED.intersection(self._settings.slugs.values())):
                log.warning("provider %s: gemini answers for %s with a newer model", self._context.name, slug)
        if not self._settings.slugs:
            log.warning("provider %s offers nothing: set its `models` or GEMINI_MODELS", self._context.name)
        if lack := self.lack():
            log.warning("provider %s: %s", self._context.name, lack)

    def lack(self) -> str | None:
        return None if self._executable() else self._missing()

    async def close(self) -> None:
        """No program outlives its generation."""

    async def models(self) -> Sequence[Model]:
        return [Model(name) for name in self._settings.slugs]

    def secrets(self) -> Sequence[str]:
        return [key for name in surroundings.KEYS if (key := self._env.get(name, "").strip())]

    def owner(self) -> str:
        """Only the program knows the account. Its conversations are in its own files, whoever signs in."""
        return f"gemini-cli/{self._settings.program}"

    def needs(self, prompt: Prompt) -> Needs:
        return Needs(http=0, chats=int(prompt.cursor is None))

    async def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        private = [*self.secrets(), text_of(prompt.messages)]
        try:
            async with AsyncExitStack() as stack:
                child, run, conversation = await self._open(prompt, stack)
                events = self._talk(child, run, conversation, prompt, gate)
                async for event in await stack.enter_async_context(aclosing(events)):
                    yield scrubbed(thinking_as_asked(event, prompt), private)
        except Refusal as refusal:
            yield scrubbed(refusal.event, private)
        except Lost as lost:
            raise Lost(str(lost), detail=safe(lost.detail, private), status=lost.status) from None

    def reread(self, recorded: bytes, sent: Sent) -> Sequence[Event]:
        slug = self._settings.slugs.get(sent.model, sent.model)
        conversation = sent.located.conversation if sent.located else None
        reader = self._program.reader(slug, conversation, first=sent.parent is None)
        events = [event for line in recorded.split(b"\n") for event in reader.feed(line)]
        return [scrubbed(event, self.secrets()) for event in (*events, *reader.close())]

    async def _open(self, prompt: Prompt, stack: AsyncExitStack) -> tuple[Child, Run, str]:
        """A program that is ready, and the conversation that it is in."""
        try:
            child, run = await self._launch(prompt, stack, plain=False)
            return child, run, await self._ready(child, run)
        except UnknownFlag:
            await stack.aclose()
        child, run = await self._launch(prompt, stack, plain=True)
        return child, run, await self._ready(child, run)

    async def _launch(self, prompt: Prompt, stack: AsyncExitStack, *, plain: bool) -> tuple[Child, Run]:
        if not (executable := self._executable()):
            raise Problem(self._missing())
        try:
            root = self._context.home / "programs" / self._context.name
            work, scratch = stack.enter_context(surroundings.folders(root))
            run = Run(
                slug=self._settings.slugs[prompt.model],
                conversation=prompt.cursor.conversation if prompt.cursor else None,
                work=work,
                scratch=scratch,
                env=self._env,
                seconds=self._settings.timeout + 2 * START_SECONDS,
                plain=plain,
            )
            launch = self._program.launch(run)
            surroundings.write(launch.files)
            env = {**self._env, **surroundings.imposed(scratch), **launch.env}
            child = running([executable, *launch.arguments], work, env, _START_BYTES)
            return await stack.enter_async_context(child), run
        except OSError as error:
            raise Problem(f"{self._settings.program} cannot be started: {error.strerror}") from None

    async def _talk(
        self, child: Child, run: Run, conversation: str, prompt: Prompt, gate: Gate
    ) -> AsyncGenerator[Event, None]:
        if prompt.cursor is None:
            await gate.spend("chat")
        message = self._program.message(conversation, text_of(prompt.messages))
        ignored = [f"ignored `{name}`: the program has no switch for it" for name in prompt.options.terms]
        await gate.send(message.data, [*message.notes, *ignored])
        if not child.alive:
            raise Refusal("unreachable", f"{self._settings.program} ended before it was given the prompt")
        child.room = limits.REPLY_BYTES
        child.write(message.data)
        if message.last:
            child.end_input()
        # Neither program names its replies, so a reply is known by what led to it.
        yield Located(Cursor(conversation, keys.digest_of((prompt.cursor, keys.digest(message.data)))))
        reader = self._program.reader(run.slug, conversation, first=prompt.cursor is None)
        recording.begin("PROGRAM", "-", child)
        while (line := await child.line(reader.grace)) is not None:
            gate.record(recording.heard(child, line))
            for event in reader.feed(line):
                yield event
        await child.stop()
        gate.record(ending := recording.heard(child, self._program.ending(child, run).line()))
        for event in (*reader.feed(ending), *reader.close()):
            yield event

    async def _ready(self, child: Child, run: Run) -> str:
        try:
            async with asyncio.timeout(None) as patience:
                timer = self._context.clock.call_later(START_SECONDS, lambda: patience.reschedule(0))
                try:
                    return await self._program.open(child, run)
                finally:
                    timer.cancel()
        except TimeoutError:
            program = self._settings.program
            raise Problem(f"{program} did not get ready: run `{program}` by hand to see why") from None

    def _executable(self) -> str | None:
        return surroundings.executable(self._settings.command, self._context.home, self._context.env)

    def _missing(self) -> str:
        return f"{self._settings.program} was not found: install it, or set `command` to its whole path"


def build(settings: Settings, context: Context) -> AccountProvider:
    return GeminiCli(settings, context)
