"""Markdown, and the words that the source has beside a name."""

import ast
import functools
import inspect
import itertools
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def summary(thing):
    """The first paragraph of its docstring, on one line."""
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


@functools.cache
def _tree(module):
    return ast.parse(inspect.getsource(module))


def definition(thing):
    """The syntax tree of a module, or of a class or function at the top of one."""
    tree = _tree(inspect.getmodule(thing))
    if inspect.ismodule(thing):
        return tree
    return next(node for node in tree.body if getattr(node, "name", None) == thing.__name__)


def documented(owner):
    """The docstring that follows each assignment in a module or a class, by the name that it assigns."""
    found = {}
    for statement, following in itertools.pairwise(definition(owner).body):
        match statement, following:
            case (
                ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)),
                ast.Expr(value=ast.Constant(value=str(text))),
            ):
                found[name] = " ".join(text.split())
    return found
