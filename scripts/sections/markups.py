"""The markups that the decoder reads, and the departures from them that it accepts."""

import pkgutil
from importlib import import_module

from onceway._toolcalls import markups, objects, reader
from scripts.sections.writing import documented, summary, table


def sections():
    modules = [
        import_module(f"{markups.__name__}.{each.name}") for each in pkgutil.iter_modules(markups.__path__)
    ]
    yield "## Markups"
    yield table(("Markup", "Form"), [(f"`{each.MARKUP.name}`", summary(each)) for each in modules])
    yield "### Accepted departures"
    yield "Each leaves one reading. A receipt names those that were used."
    owners = {each: f"`{each.MARKUP.name}`" for each in modules} | {
        objects: "those in JSON",
        reader: "several",
    }
    rows = [
        (markup, f"`{getattr(module, name)}`", meaning)
        for module, markup in owners.items()
        for name, meaning in documented(module).items()
    ]
    yield table(("Markup", "Rule", "What the model wrote"), rows)
