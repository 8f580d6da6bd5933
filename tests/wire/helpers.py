import json

from onceway._core.errors import Stop

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
PIXEL_URL = f"data:image/png;base64,{PIXEL}"


def dsml(*calls):
    """As a text-only model writes calls. Each is a name and its arguments, which are strings."""
    lines = []
    for name, arguments in calls:
        lines.append(f'<｜DSML｜invoke name="{name}">')
        for key, value in arguments.items():
            lines.append(f'<｜DSML｜parameter name="{key}" string="true">{value}</｜DSML｜parameter>')
        lines.append("</｜DSML｜invoke>")
    return "\n".join(["<｜DSML｜tool_calls>", *lines, "</｜DSML｜tool_calls>"])


def read(wire, headers=None, **document):
    return wire.read(json.dumps({"model": "m1", **document}).encode(), headers or {})


def refusal(wire, **document):
    try:
        request = read(wire, **document).request
    except Stop as stop:
        return stop
    assert request.obstacle or request.unpaired, "the request was taken"
    return request.obstacle or request.unpaired


def events(data):
    """Of a stream whose events are named. Each name must be the type of its data."""
    found = []
    for chunk in data.decode().removesuffix("\n\n").split("\n\n"):
        name, payload = chunk.split("\n")
        found.append(json.loads(payload.removeprefix("data: ")))
        assert name == f"event: {found[-1]['type']}"
    return found
