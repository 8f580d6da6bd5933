"""Every error code, found by a search of the source."""

import ast
import importlib
import re

from onceway._providers.sites.codes import CAUSES, TAB_HITCHES
from scripts.sections.writing import ROOT, listed, table

GUIDE = ROOT / "docs" / "stops.md"
FROM_SITES = CAUSES | {code: f"{cause}. {remedy}." for code, (cause, remedy) in TAB_HITCHES.items()}

# Whatever takes a code as its first argument.
CARRIERS = ("Stop", "Refused", "Refusal", "Rejected", "history_stopped")
# Codes that reach a carrier through a variable or an import.
TABLES = {
    "onceway._providers.sites.codes": lambda module: [*module.CAUSES, *module.TAB_HITCHES],
    "onceway._engine.outcomes": lambda module: [module.UNKNOWN],
    "onceway._server.app": lambda module: module._NO_ROUTE.values(),
}
# An adapter's word for a refusal, where the client is given another.
RENAMED = {
    "busy": "provider_busy",
    "unreachable": "provider_unreachable",
    "chat_missing": "unknown_history",
}
# Their stops go to onceway's own userscripts, and to no client.
NOT_FOR_CLIENTS = ("transfers.py", "browser.py")


def codes():
    """Every code that the source can give a client."""
    found = set()
    for name, named in TABLES.items():
        found.update(named(importlib.import_module(name)))
    for path in (ROOT / "src" / "onceway").rglob("*.py"):
        if path.name not in NOT_FOR_CLIENTS:
            found.update(codes_in(path.read_text(encoding="utf-8")))
    return sorted({RENAMED.get(code, code) for code in found})


def codes_in(source):
    if not any(f"{carrier}(" in source for carrier in CARRIERS):
        return
    tree = ast.parse(source)
    constants = {
        node.targets[0].id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.args and ast.unparse(node.func).split(".")[-1] in CARRIERS:
            yield from literals(node.args[0], constants)


def literals(node, constants):
    match node:
        case ast.Constant(value=str(code)):
            yield code
        case ast.Name(id=name) if name in constants:
            yield from literals(constants[name], constants)
        case ast.IfExp(body=one, orelse=other) | ast.BoolOp(values=[one, other]):
            yield from (*literals(one, constants), *literals(other, constants))
        case ast.Subscript(value=table) | ast.Call(func=ast.Attribute(value=table, attr="get")):
            yield from literals(table, constants)
        case ast.Dict(values=values):
            yield from (code for value in values for code in literals(value, constants))


def in_the_guide():
    return set(re.findall(r"`(\w+)`", GUIDE.read_text(encoding="utf-8")))


def sections():
    found = codes()
    own = [code for code in found if code not in FROM_SITES]
    yield "## Error codes"
    yield f"[When something stops](stops.md#codes) explains the bridge's own: {listed(own)}."
    yield "These can come from a site or a tab:"
    yield table(
        ("Code", "Message"), [(f"`{code}`", FROM_SITES[code]) for code in found if code in FROM_SITES]
    )
