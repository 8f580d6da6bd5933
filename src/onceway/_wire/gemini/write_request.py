"""A prompt as a Gemini body."""

from onceway._core import jsonio
from onceway._core.messages import Original, Tool
from onceway._core.prompts import Prompt
from onceway._wire import forwarding, options
from onceway._wire.fields import Json
from onceway._wire.gemini import models, routes
from onceway._wire.gemini.write_history import NOTHING, History
from onceway._wire.protocol import Outgoing
from onceway._wire.quirks import Quirks

# Each option's name in `generationConfig`.
NUMBERS = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
}
_SENT = (
    *NUMBERS,
    *("max_tokens", "max_completion_tokens", "stop", "thinking", "reasoning_effort", "response_format"),
)
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY", "named": "ANY"}
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24_576}
_MOST_STOPS = 5


class GeminiRequests:
    def __init__(self, quirks: Quirks) -> None:
        self._quirks = quirks

    def __call__(self, prompt: Prompt) -> Outgoing:
        path = routes.path_of(prompt.model, routes.STREAM if prompt.stream else routes.WHOLE)
        history = History(prompt.messages, forwarded=prompt.original is not None)
        if prompt.original:
            return Outgoing(path, _forwarded(prompt, prompt.original, history), sorted(history.notes))
        notes = options.left_out(prompt.options, prompt.telemetry, _SENT)
        form, instructions = _format(prompt, notes)
        fields = _history(prompt, history, instructions) | _tools(prompt, notes)
        if config := _sampling(prompt, notes) | form | _thinking(prompt, notes):
            fields["generationConfig"] = config
        return Outgoing(path, fields, [*notes, *sorted(history.notes)])


def to_count(model: str, original: Original) -> Outgoing:
    """Anything but `contents` has to be within a whole request."""
    given = original.document
    whole = {"generateContentRequest": given | {"model": routes.resource(model)}}
    return Outgoing(routes.path_of(model, routes.COUNT), given if given.keys() == {"contents"} else whole)


def _forwarded(prompt: Prompt, original: Original, history: History) -> Json:
    fields = forwarding.exact_fields(original)
    if original.document.get("model"):  # it has to agree with the path
        fields["model"] = routes.resource(prompt.model)
    if not forwarding.is_unchanged(prompt):
        given, opening = fields["contents"], prompt.messages[0].role == "system"
        entries = forwarding.entries_of(given) if isinstance(original.document["contents"], list) else [given]
        fields["contents"] = forwarding.spliced(  # the system prompt stays where the client put it
            original, entries, prompt.messages, lambda start, end: history.contents(max(start, opening), end)
        )
    return fields


def _history(prompt: Prompt, history: History, instructions: list[Json]) -> Json:
    messages = prompt.messages
    opening = next((at for at, each in enumerate(messages) if each.role != "system"), len(messages))
    system = history.parts([part for each in messages[:opening] for part in each.content]) + instructions
    contents = history.contents(opening, len(messages))
    if not contents:  # a system prompt alone is refused
        return {"contents": [{"role": "user", "parts": system or [NOTHING]}]}
    if contents[0]["role"] == "model":  # and so is a call that follows nothing
        contents.insert(0, {"role": "user", "parts": [NOTHING]})
    return ({"systemInstruction": {"parts": system}} if system else {}) | {"contents": contents}


def _tools(prompt: Prompt, notes: list[str]) -> Json:
    if not prompt.tools:
        return {}
    fields: Json = {"tools": [{"functionDeclarations": list(map(_declaration, prompt.tools))}]}
    if choice := prompt.tool_choice:
        allowed = {"allowedFunctionNames": [choice.name]} if choice.name else {}
        fields["toolConfig"] = {"functionCallingConfig": {"mode": _MODES[choice.mode], **allowed}}
    if prompt.parallel_calls is False:
        notes.append("dropped `parallel_tool_calls`")
    return fields


def _declaration(tool: Tool) -> Json:
    described = {"description": tool.description} if tool.description else {}
    schema = {"parametersJsonSchema": {**tool.parameters, "type": "object"}} if tool.parameters else {}
    return {"name": tool.name, **described, **schema}


def _sampling(prompt: Prompt, notes: list[str]) -> Json:
    given = prompt.options
    config = {name: value for term, name in NUMBERS.items() if (value := getattr(given, term)) is not None}
    if given.max_output:
        config["maxOutputTokens"] = most = min(given.max_output, prompt.max_output or given.max_output)
        if most < given.max_output:
            notes.append("lowered the output limit to the model's own")
    if given.stop:
        config["stopSequences"] = given.stop[:_MOST_STOPS]
        if len(given.stop) > _MOST_STOPS:
            notes.append(f"sent the first {_MOST_STOPS} stop sequences, which is the most")
    return config


def _format(prompt: Prompt, notes: list[str]) -> tuple[Json, list[Json]]:
    """Its fields, or else what the system prompt has to say."""
    if (form := prompt.options.format) is None:
        return {}, []
    if prompt.tools and models.is_before_3(prompt.model):
        notes.append("put the output format into the prompt, since this model takes none beside tools")
        schema = jsonio.dumps(form.schema or {"type": "object"}).decode()
        return {}, [
            {"text": f"Give your final answer as JSON that meets this schema, and nothing else:\n{schema}"}
        ]
    described = {} if form.schema is None else {"responseJsonSchema": form.schema}
    return {"responseMimeType": "application/json", **described}, []


def _thinking(prompt: Prompt, notes: list[str]) -> Json:
    given, model = prompt.options, prompt.model
    if given.reasons is None:
        return {}
    if not models.thinks(model):
        notes += ["left thinking off, which this model lacks"] if given.reasons else []
        return {}
    if given.reasons:
        amount = _amount(model, options.effort(given, notes), given.thinking_budget)
        return {"thinkingConfig": {"includeThoughts": True, **amount}}
    if not models.always_thinks(model):
        return {"thinkingConfig": {"thinkingBudget": 0}}
    notes.append("asked for little thinking, since this model cannot do without")
    return {"thinkingConfig": _amount(model, "minimal", None)}


def _amount(model: str, effort: str | None, budget: int | None) -> Json:
    if effort and not models.is_before_3(model):
        return {"thinkingLevel": models.level(model, effort)}
    least, most = models.budgets(model)
    budget = budget or (_BUDGETS.get(effort, most) if effort else None)
    return {"thinkingBudget": min(max(budget, least), most) if budget else -1}  # -1: the model decides
