"""Any body gives a stop in neutral words, or a request that can be hashed, rendered, sent and answered."""

from contextlib import suppress

from fuzz import inputs
from onceway._conversations import Foreign, Open, Site, link_after, plan, rebuild_text, size
from onceway._core import histories, jsonio, wording
from onceway._core.errors import Stop
from onceway._core.messages import Call
from onceway._core.prompts import Prompt
from onceway._core.replies import Reply
from onceway._engine.toolsets import Toolsets
from onceway._providers.local import offer
from onceway._toolcalls import render
from onceway._toolcalls.formats import FORMATS
from onceway._wire import estimate, fields
from onceway._wire.fitting import Fitting
from onceway._wire.known import WIRES

SEEDS = inputs.seeds("requests")

READERS = {wire.name: wire for wire in WIRES}
SITE = Site("owner", "m", branches=True, format="dsml", max_prompt_bytes=4096)


def check(data):
    name, body = inputs.parted(data)
    if not (wire := READERS.get(name)):
        return False
    reading = None
    try:
        reading = wire.read(body, {})
        Toolsets().compile(reading.request.tools)
    except Stop as stop:
        shown = fields.relocated(stop, reading.schemas if reading else ())
        assert wording.is_neutral(str(shown)), shown
        jsonio.loads(wire.error(shown, {}))
        return False
    request = reading.request
    jsonio.dumps((histories.HistoryDigests(0).of(request.messages, 0), request.options.terms))
    asked = {name: getattr(request, name) for name in ("messages", "tools", "tool_choice", "parallel_calls")}
    for other in WIRES:
        if other is wire or not request.obstacle:
            original = request.original if other is wire else None
            prompt = Prompt(model="m", options=request.options, original=original, client_wire=name, **asked)
            fitted = Fitting(prompt, other.name, other.api, other.api.quirks).prompt
            jsonio.loads(jsonio.dumps(other.api.request_writer(other.api.quirks)(fitted).fields))
    if request.obstacle or request.unpaired:
        return False
    for form in FORMATS:
        jsonio.dumps(render.to_text(*asked.values(), form))
    offered = offer.read(render.to_text(*asked.values(), "hermes")).tools
    assert not request.tools or {tool.name for tool in offered} <= {tool.name for tool in request.tools}
    with suppress(Stop):
        text = rebuild_text(request, SITE, "archive")
        assert size(text) <= SITE.max_prompt_bytes
    assert isinstance(plan(request, (), SITE), Open | Foreign)  # no reply is known to be ours
    jsonio.dumps(link_after(request, Open(text="", why=""), SITE, ""))
    jsonio.dumps((request.fields, request.notes, estimate.input_tokens(request)))
    calls = tuple(Call("c", tool.name, "{}") for tool in request.tools)
    jsonio.loads(reading.writer("a", 0).whole(Reply.of(finish="stop", text="Hi", calls=calls)))
    return True
