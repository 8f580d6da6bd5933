"""A prompt as a Messages body."""

from itertools import zip_longest

from onceway._core.messages import Original, Tool, ToolChoice
from onceway._core.options import Options
from onceway._core.prompts import Prompt
from onceway._wire import forwarding, options
from onceway._wire.fields import Json
from onceway._wire.messages import models
from onceway._wire.messages.write_history import History, merged, with_results_together
from onceway._wire.protocol import Outgoing
from onceway._wire.quirks import Quirks

_PATH = "/v1/messages"
_SAMPLING = ("temperature", "top_p", "top_k")
_SENT = (
    *_SAMPLING,
    *("max_tokens", "max_completion_tokens", "stop", "thinking", "reasoning_effort", "response_format"),
)
_CHOICES = {"auto": "auto", "none": "none", "required": "any", "named": "tool"}
# For each effort: its name here, and the tokens that it may think for where a budget is needed.
_EFFORTS = {
    "minimal": ("low", 1024),
    "low": ("low", 2048),
    "medium": ("medium", 8192),
    "high": ("high", 16_384),
    "xhigh": ("max", 32_768),
    "max": ("max", 32_768),
}
_LEAST_BUDGET = 1024
_ONE_OBJECT = "Answer with one JSON object, and nothing else."
_GO_ON = "Go on."
_MARK = {"cache_control": {"type": "ephemeral"}}


class MessagesRequests:
    def __init__(self, quirks: Quirks) -> None:
        self._quirks = quirks

    def __call__(self, prompt: Prompt) -> Outgoing:
        if prompt.original:
            return Outgoing(_PATH, _forwarded(prompt, prompt.original), headers=prompt.original.headers)
        notes = options.left_out(prompt.options, prompt.telemetry, _SENT)
        most = prompt.options.max_output or prompt.max_output or models.most_output(prompt.model)
        fields: Json = {
            "model": prompt.model,
            "max_tokens": most,
            **_tools(prompt),
            **_history(prompt, notes),
        }
        _add_cache_points(fields)
        fields |= _thinking(prompt, most, notes)
        fields |= _sampling(prompt, "thinking" in fields and prompt.options.reasons is True, notes)
        if prompt.options.stop:
            fields["stop_sequences"] = prompt.options.stop
        if (form := prompt.options.format) and form.schema is not None:
            fields.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": form.schema}
        return Outgoing(_PATH, fields | {"stream": prompt.stream}, notes)


def to_count(model: str, original: Original) -> Outgoing:
    return Outgoing(f"{_PATH}/count_tokens", original.document | {"model": model}, headers=original.headers)


def _forwarded(prompt: Prompt, original: Original) -> Json:
    fields = forwarding.exact_fields(original) | {"model": prompt.model}
    if not forwarding.is_unchanged(prompt):
        # The system prompt stays where the client put it.
        messages, history = prompt.messages, History(forwarded=True)
        written = [history.entry(each) for each in messages]

        def write(start: int, end: int) -> list[Json]:
            return merged(written[start + (start == 0 and messages[0].role == "system") : end])

        entries = forwarding.entries_of(fields["messages"])
        fields["messages"] = with_results_together(forwarding.spliced(original, entries, messages, write))
    return fields | ({"stream": True} if prompt.stream else {})


def _history(prompt: Prompt, notes: list[str]) -> Json:
    history, messages = History(forwarded=False), prompt.messages
    opening = next((at for at, each in enumerate(messages) if each.role != "system"), len(messages))
    system = history.blocks([part for each in messages[:opening] for part in each.content])
    if (form := prompt.options.format) and form.schema is None:
        system.append({"type": "text", "text": _ONE_OBJECT})
    entries = [history.entry(each) for each in messages[opening:]]
    if not models.goes_on_from_its_own_words(prompt.model):
        entries = _with_the_users_turns(entries, notes)
    entries = merged(entries)
    if not entries:  # a system prompt alone is refused
        return {"messages": [{"role": "user", "content": system}]}
    return ({"system": system} if system else {}) | {"messages": entries}


def _with_the_users_turns(entries: list[Json], notes: list[str]) -> list[Json]:
    """The words stay in their place on later steps, since the next reply's signatures bind them."""
    said, result = [entry for entry in entries if entry["content"]], []
    for entry, following in zip_longest(said, said[1:]):
        result.append(entry)
        if entry["role"] == "assistant" and (following is None or following["role"] == "assistant"):
            result.append({"role": "user", "content": [{"type": "text", "text": _GO_ON}]})
    if len(result) > len(said):
        notes.append("asked the model to go on, since it takes no history that ends with its own words")
    return result


def _tools(prompt: Prompt) -> Json:
    if not prompt.tools:
        return {}
    fields: Json = {"tools": list(map(_tool, prompt.tools))}
    choice = prompt.tool_choice or ToolChoice()
    one_call = prompt.parallel_calls is False and choice.mode != "none"
    if prompt.tool_choice or one_call:
        fields["tool_choice"] = (
            {"type": _CHOICES[choice.mode]}
            | ({"name": choice.name} if choice.name else {})
            | ({"disable_parallel_tool_use": True} if one_call else {})
        )
    return fields


def _tool(tool: Tool) -> Json:
    described = {"description": tool.description} if tool.description else {}
    schema = {**(tool.parameters or {}), "type": "object"}
    return {"name": tool.name, **described, "input_schema": schema} | (
        {"strict": True} if tool.strict else {}
    )


def _add_cache_points(fields: Json) -> None:
    """After what every step begins with, where the step before ended, and at the end."""
    users = [entry["content"] for entry in fields["messages"] if entry["role"] == "user"]
    every = [fields.get("system", ()), *(entry["content"] for entry in fields["messages"])]
    if not any("cache_control" in block for blocks in every for block in blocks):
        for blocks in filter(None, [fields.get("system") or fields.get("tools"), *users[-2:]]):
            blocks[-1] = blocks[-1] | _MARK


def _thinking(prompt: Prompt, most: int, notes: list[str]) -> Json:
    given = prompt.options
    if not given.reasons:
        return {"thinking": {"type": "disabled"}} if given.thinking is False else {}
    asked = options.effort(given, notes)
    effort, budget = _EFFORTS[asked or "medium"]
    if models.thinks_adaptively(prompt.model):
        return {"thinking": {"type": "adaptive"}} | ({"output_config": {"effort": effort}} if asked else {})
    budget = min(max(given.thinking_budget or min(budget, most // 2), _LEAST_BUDGET), most - 1)
    forced = prompt.tools and prompt.tool_choice and prompt.tool_choice.mode in ("required", "named")
    if budget < _LEAST_BUDGET or not models.thinks(prompt.model) or (forced and not given.thinking):
        notes.append("left thinking off, which this model takes only with room for it and no forced call")
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _sampling(prompt: Prompt, thinks: bool, notes: list[str]) -> Json:
    given = _given_sampling(prompt.options)
    taken = dict(given) if models.takes_sampling(prompt.model) and not thinks else {}
    if "temperature" in taken and models.generation(prompt.model) >= (4, 1):  # it takes one of the two
        taken.pop("top_p", None)
    notes += [f"dropped `{name}`, which this model does not take here" for name in given if name not in taken]
    if taken.get("temperature", 0) > 1:
        taken["temperature"] = 1
        notes.append("sent `temperature` as 1, which is the most")
    return taken


def _given_sampling(given: Options) -> Json:
    return {name: value for name in _SAMPLING if (value := getattr(given, name)) is not None}
