"""A generation in the runtime's own terms: the request's fields, and the stream that answers. No I/O.

Tools are in the prompt in the `hermes` format, and once the model opens a call a grammar holds it to their
names and schemas. A grammar also enforces a `response_format`, in a request that offers no tools.
"""

from collections.abc import Sequence
from typing import Any

from onceway._core import jsonio
from onceway._core.events import Finished, Lost
from onceway._core.messages import Text
from onceway._core.prompts import Prompt
from onceway._core.replies import RawReply, Usage
from onceway._providers.local import grammar, offer
from onceway._providers.local.template import TOOL_TAGS
from onceway._wire import errors
from onceway._wire.sse import EventReader

Json = dict[str, Any]

_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty")
_HONOURED = {*_SAMPLING, "stop", "max_tokens", "max_completion_tokens", "response_format"}
_DEFAULT_OUTPUT = 4096  # a small model that loops would otherwise fill the whole window


def body(prompt: Prompt, tokens: Sequence[int], window: int) -> Json:
    options = {name: value for name, value in prompt.options.terms.items() if value is not None}
    stop = options.get("stop", [])
    return {
        "prompt": tokens,
        "stream": True,
        "n_predict": min(prompt.options.max_output or _DEFAULT_OUTPUT, window - len(tokens)),
        "stop": [stop] if isinstance(stop, str) else stop,
        "preserved_tokens": TOOL_TAGS,
        "temperature": 0,  # small models make their best calls so
        **{name: options[name] for name in _SAMPLING if name in options},
        **_constraint(prompt),
    }


def notes(prompt: Prompt) -> list[str]:
    unknown = sorted((prompt.options.terms | prompt.telemetry).keys() - _HONOURED)
    return [f"dropped `{name}`, which the local model does not take" for name in unknown]


def _constraint(prompt: Prompt) -> Json:
    offered = offer.read(prompt.messages)
    if offered.tools:
        rules = grammar.for_calls(offered.tools, several=offered.several)
        if offered.required:
            return {"grammar": rules}
        trigger = {"type": 1, "value": grammar.OPENER}  # a word: the model is free until it writes this
        return {"grammar": rules, "grammar_lazy": True, "grammar_triggers": [trigger]}
    if form := prompt.options.format:
        return {"grammar": grammar.for_value({"type": "object"} if form.schema is None else form.schema)}
    return {}


class Reader:
    """Feed it the stream's bytes. The last event that it gives is Finished."""

    def __init__(self, model: str, input_tokens: int) -> None:
        self._model = model
        self._input_tokens = input_tokens
        self._events = EventReader()
        self._text: list[str] = []

    def feed(self, data: bytes) -> list[Text | Finished]:
        found: list[Text | Finished] = []
        for _, payload in self._events.feed(data):
            event = jsonio.loads(payload.decode(errors="replace"))
            if "error" in event:
                raise Lost("the local model failed", detail=errors.safe(errors.words_in(event), ()))
            if text := event.get("content"):
                self._text.append(text)
                found.append(Text(text))
            if event.get("stop"):
                found.append(Finished(self._raw(event)))
        return found

    def _raw(self, last: Json) -> RawReply:
        read, written = self._input_tokens, last["tokens_predicted"]
        hits = last["timings"]["cache_n"]
        return RawReply.of(
            finish="length" if last["stop_type"] == "limit" else "stop",
            text="".join(self._text),
            model=self._model,
            usage=Usage(
                input_tokens=read,
                cache_hit_tokens=hits,
                cache_miss_tokens=read - hits,
                output_tokens=written,
                total_tokens=read + written,
            ),
        )
