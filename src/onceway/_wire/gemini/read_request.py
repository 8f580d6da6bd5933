"""A Gemini request, in core types."""

from functools import partial

from msgspec import structs

from onceway._core import jsonio
from onceway._core.messages import Echo, Original, Request
from onceway._core.options import Format, Options, of_terms
from onceway._wire import built_in, fields, options, quirks
from onceway._wire.documents import Document
from onceway._wire.fields import Json, invalid
from onceway._wire.gemini.chunks import AsArray
from onceway._wire.gemini.contents import Contents
from onceway._wire.gemini.names import HISTORY, WIRE, member, repeated, section
from onceway._wire.gemini.relay import GeminiRelay
from onceway._wire.gemini.routes import Route
from onceway._wire.gemini.tools import schema_in
from onceway._wire.gemini.write_reply import Answer
from onceway._wire.gemini.write_request import NUMBERS
from onceway._wire.protocol import Framing, Headers, Reading
from onceway._wire.transcript import Transcript

_CONFIG = "generationConfig"
_KNOWN = frozenset({"model", "contents", "systemInstruction", "tools", "toolConfig", _CONFIG})
_KNOWN_IN_CONFIG = frozenset(
    {*NUMBERS.values(), "maxOutputTokens", "stopSequences", "candidateCount", "thinkingConfig"}
    | {"responseMimeType", "responseSchema", "responseJsonSchema", "responseModalities"}
)
_NOT_IDENTITY = ("model", "labels")
_ONLY_GEMINI = "asks for what only a Gemini model gives"


def read(route: Route, source: Document, headers: Headers) -> Reading:
    given = section(document := source.values, ())
    contents = Contents.of(source, given)
    toolbox, history, notes = contents.toolbox, contents.history, contents.history.notes
    options.note_dropped(given, _KNOWN, notes)
    config = section(given.get(_CONFIG), (_CONFIG,))
    thinking = section(config.get("thinkingConfig"), (_CONFIG, "thinkingConfig"))
    asked = _with_thinking(_options(config, history), thinking)
    if cached := bool(given.get("cachedContent")):
        history.bar(("cachedContent",), "names a cache that only Google has")
    offered, choice = toolbox.offered(), toolbox.choice
    tools, built_ins = tuple(offered.values()), toolbox.built_ins.kinds
    missed = toolbox.built_ins.missed(tools, choice)
    if choice and choice.mode == "required" and not tools and not missed:
        history.bar(("toolConfig",), "requires a call, but `tools` offers none that the client runs")
    spans, messages, paired = history.finish(("contents",))
    original = Original(
        wire=WIRE,
        body=source.body,
        written=source.written,
        document=document,
        messages=messages,
        spans=spans,
        tools=toolbox.every_tool(),
        tool_choice=built_in.choice_when_offered(choice) if built_ins else choice,
        has_unseen_tools=cached or "computerUse" in built_ins,
        features=frozenset([quirks.BUILT_IN_TOOLS] if built_ins else []),
        notes=tuple(sorted(paired.notes)),
        identity=partial(source.identity, _NOT_IDENTITY),
    )
    request = Request(
        model=route.model,
        messages=paired.messages,
        original=original,
        unpaired=paired.fault,
        provider_state=cached or contents.has_uploads,
        acts_on_provider="mcpServers" in built_ins,
        echo=Echo.NO_IDS,
        tools=tools,
        tool_choice=choice,
        obstacle=history.obstacle or missed,
        options=asked,
        stream=route.stream,
        session=fields.session(None, headers),
        fields=fields.outline(document, frozenset({_CONFIG, "generation_config"})),
        notes=tuple(sorted(notes)),
    )
    writer = partial(Answer, route, thinking.get("includeThoughts") is True, headers)
    return Reading(request, writer, GeminiRelay, list(offered), framing=Framing if route.events else AsArray)


def to_count(model: str, body: bytes) -> Request:
    """`countTokens` takes either `contents` or a whole request."""
    whole = section(fields.document(body), ()).get("generateContentRequest")
    return read(Route(model), Document(body if whole is None else jsonio.dumps(whole), HISTORY), {}).request


def _options(config: Json, history: Transcript) -> Options:
    options.note_dropped(config, _KNOWN_IN_CONFIG, history.notes, f"{_CONFIG}.")
    if _whole_number(config, "candidateCount") not in (None, 0, 1):
        raise invalid((_CONFIG, "candidateCount"), "must be 1, since a step has one reply")
    numbers = {term: config[name] for term, name in NUMBERS.items() if name in config}
    for term, value in numbers.items():
        if type(value) not in (int, float):
            raise invalid((_CONFIG, NUMBERS[term]), "must be a number")
    if "top_k" in numbers:  # the SDKs write it as a fraction
        numbers["top_k"] = int(numbers["top_k"])
    place = (_CONFIG, "responseModalities")
    if any(member(each, "TEXT") not in ("TEXT", "") for each in repeated(config.get(place[1]), place)):
        history.bar(place, _ONLY_GEMINI)
    place = (_CONFIG, "stopSequences")
    stops = [fields.a_text(stop, (*place, n)) for n, stop in enumerate(repeated(config.get(place[1]), place))]
    most = _whole_number(config, "maxOutputTokens") or None
    return structs.replace(
        of_terms(numbers),
        max_output=fields.maybe_count(most, (_CONFIG, "maxOutputTokens")),
        stop=tuple(stops) or None,
        format=_format(config, history),
    )


def _format(config: Json, history: Transcript) -> Format | None:
    media = fields.maybe_text(config.get("responseMimeType"), (_CONFIG, "responseMimeType"))
    schema, _ = schema_in(config, "responseJsonSchema", "responseSchema", (_CONFIG,))
    if media and media not in ("text/plain", "application/json"):
        history.bar((_CONFIG, "responseMimeType"), _ONLY_GEMINI)
    return Format(schema) if media == "application/json" or (schema and not media) else None


def _with_thinking(asked: Options, thinking: Json) -> Options:
    """A budget of -1 leaves it to the model."""
    if level := member(thinking.get("thinkingLevel")):
        return structs.replace(asked, effort=level.lower())
    if (budget := _whole_number(thinking, "thinkingBudget", "thinkingConfig")) is None:
        return asked
    return structs.replace(asked, thinking=budget != 0, thinking_budget=budget if budget > 0 else None)


def _whole_number(holder: Json, name: str, *within: str) -> int | None:
    """Google takes 64.0 and "64" too."""
    match holder.get(name):
        case None:
            return None
        case bool():
            pass
        case int(number) | float(number) if number == int(number):
            return int(number)
        case str(digits) if len(digits) < 20 and digits.removeprefix("-").isdecimal():
            return int(digits)
    raise invalid((_CONFIG, *within, name), "must be a whole number")
