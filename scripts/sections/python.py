"""The public Python names, with their signatures and docstrings."""

import dataclasses
import inspect
import re

import onceway
from onceway import providers, toolcalls
from scripts.sections.writing import listed, table

CONSTRUCTED = ("Decoder",)  # by a user; the other classes only come back from a call


def sections():
    yield "## Python"
    for module in (onceway, toolcalls, providers):
        for name in (each for each in module.__all__ if each != "Event"):  # the union of the events
            yield f"### {module.__name__}.{name}"
            yield from described(name, getattr(module, name))


def described(name, thing):
    text, _, arguments = inspect.getdoc(thing).partition("\n\nArgs:\n")
    if dataclasses.is_dataclass(thing):
        yield f"{text} Fields: {listed(field.name for field in dataclasses.fields(thing))}."
    elif inspect.isfunction(thing):
        yield f"`{name}{signature(thing)}`"
        yield text
        rows = [(f"`{each}`", said) for each, said in re.findall(r"^ +(\w+): (.*)", arguments, re.MULTILINE)]
        yield table(("Argument", "Meaning"), rows)
    else:
        if name in CONSTRUCTED:
            yield f"`{name}{signature(thing.__init__)}`"
        yield text
        methods = {
            key: each for key, each in vars(thing).items() if inspect.isfunction(each) and key[0] != "_"
        }
        if methods:
            yield "\n".join(
                f"- `{key}{signature(each)}`: {inspect.getdoc(each)}" for key, each in methods.items()
            )


def signature(function):
    """Without its types."""
    given = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in given if each.name != "self"])
