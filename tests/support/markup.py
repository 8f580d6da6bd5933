"""Replies as a text-only model writes them."""

import json


def dsml(*calls, text=""):
    """A canonical envelope for (name, arguments) pairs."""
    lines = ["<｜DSML｜function_calls>"]
    for name, arguments in calls:
        lines.append(f'<｜DSML｜invoke name="{name}">')
        for key, value in arguments.items():
            kind, written = ("true", value) if isinstance(value, str) else ("false", json.dumps(value))
            lines.append(f'<｜DSML｜parameter name="{key}" string="{kind}">{written}</｜DSML｜parameter>')
        lines.append("</｜DSML｜invoke>")
    envelope = "\n".join([*lines, "</｜DSML｜function_calls>"])
    return f"{text}\n\n{envelope}" if text else envelope


READ = ("read", {"path": "a.py"})
GOOD = dsml(READ)
BROKEN = GOOD.replace('name="path"', 'name="pat"')  # well formed, but against the schema
LOOP = (
    GOOD[: GOOD.index("<｜DSML｜parameter")]
    + '<｜DSML｜parameter name="path" string="true">a</｜DSML｜parameter>\n' * 400
)
