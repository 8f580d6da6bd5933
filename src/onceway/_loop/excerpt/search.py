"""The conversation in which `excerpt` gets a model to quote its file.

A small model often answers in prose, or cannot copy a sentence exactly. So one that ends without a card
gets one more request, within the same limits: to choose among the passages nearest to the question and
to its own answer. They are in the tool's schema, which the embedded model's grammar enforces.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct

from onceway._core.limits import REQUEST_BYTES
from onceway._loop import CallRecord, Denied, LoopError, run_loop
from onceway._loop.endpoint import Endpoint
from onceway._loop.excerpt import ranking
from onceway._loop.excerpt.tools import SOURCE_ID, Card, Source, Toolbox

_TASK = f'Read the source "{SOURCE_ID}" and answer this question: '
_CHOICES = 3
# The model would not choose, or its provider takes no forced call. Either way there is just no card.
_DECLINED = ("invalid_tool_response", "upstream_failure")
_ONE_CARD = {"tool_choice": {"type": "function", "function": {"name": "create_card"}}}


class Limits(Struct, frozen=True, kw_only=True):
    requests: int
    calls: int
    silence: float


class Search:
    def __init__(self, source: Source, question: str, limits: Limits, options: dict[str, Any]) -> None:
        self.answer = ""
        self.calls: list[CallRecord] = []
        self.requests = 0
        self.stop: tuple[str, str] | None = None  # a code and a message
        self._source, self._limits, self._options = source, limits, options
        self._toolbox = Toolbox(source)
        self._question = question

    async def run(self, bridge: Endpoint) -> None:
        await self._loop(bridge, _TASK + self._question, self._toolbox.tools, self._options)
        ended_by_itself = self.stop is None or self.stop[0] == "incomplete_reply"
        has_room = self.requests + 1 < self._limits.requests and len(self.calls) < self._limits.calls
        if ended_by_itself and has_room and not self._toolbox.card:
            await self._offer_a_choice(bridge)

    def checked_card(self) -> Card | None:
        card = self._toolbox.card
        return card if card and self._source.holds(card) else None

    async def _offer_a_choice(self, bridge: Endpoint) -> None:
        choices = ranking.nearest(self._source.text, self._question, self.answer, count=_CHOICES)
        if not choices:
            return

        def create_card(excerpt: str) -> str:
            """Save a card with the passage that answers the question. It is empty if none does."""
            if not excerpt:
                raise Denied("no passage answers the question, so no card was created.")
            return self._toolbox.create_card(excerpt, self._question)

        # A model whose own answer restates a passage has no reason to choose none.
        found = any(ranking.restates(self.answer, choice) for choice in choices)
        create_card.__annotations__["excerpt"] = Literal[*choices] if found else Literal[*choices, ""]
        listed = "\n".join(choices)
        words = f"Passages:\n{listed}\n\nCreate a card with the passage that answers this: {self._question}"
        await self._loop(bridge, words, [create_card], self._options | _ONE_CARD, until=lambda: True)
        if self.stop and self.stop[0] in _DECLINED:
            self.stop = None

    async def _loop(
        self,
        bridge: Endpoint,
        words: str,
        tools: Sequence[Callable[..., str]],
        options: dict[str, Any],
        until: Callable[[], bool] | None = None,
    ) -> None:
        try:
            result = await run_loop(
                words,
                tools,
                model=bridge.model,
                base_url=bridge.base_url,
                token=bridge.token,
                options=options,
                until=until,
                max_requests=self._limits.requests - self.requests,
                max_calls=self._limits.calls - len(self.calls),
                max_request_bytes=REQUEST_BYTES,
                silence=self._limits.silence,
            )
        except LoopError as error:
            result, self.stop = error.result, (error.code, str(error))
        else:
            self.stop = None
        self.calls += result.calls
        self.requests += result.requests
        self.answer = self.answer or result.text
