"""Write docs/reference.md from the code: the commands, the settings and the error codes."""

import ast
import importlib
import inspect
import json
import re
from collections import defaultdict
from pathlib import Path

import msgspec
from msgspec import inspect as types

from onceway._app import config, kinds, schema
from onceway._cli.main import application

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "reference.md"
EXPLAINED_IN = ("stops.md", "tabs.md")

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


def page():
    head = "# Reference\n\n`scripts/reference` writes this page from the code."
    return "\n\n".join([head, *command_sections(), *setting_sections(), *code_sections()]) + "\n"


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def commands(app=None, path=()):
    """Every command, as its words and its app."""
    app = app or application({})
    for name in app:
        if not name.startswith("-"):
            yield (*path, name), app[name]
            yield from commands(app[name], (*path, name))


def command_sections():
    yield "## Commands"
    yield "Each takes `--help`, which has an example, and `--env-file FILE`."
    seen = {}
    for words, app in commands():
        if not app.default_command:
            continue
        yield f"### {' '.join(words)}"
        yield " ".join(inspect.getdoc(app.default_command).split("\n\n")[0].split())
        collection = app.assemble_argument_collection(parse_docstring=True)
        rows = [argument_row(argument) for argument in collection if argument.show]
        # The subcommands of one command share many flags.
        first, first_rows = seen.setdefault(words[0], (words, rows))
        if first != words and len(shared := [row for row in rows if row in first_rows]) > 2:
            yield f"As for `{' '.join(first)}`: {', '.join(row[0] for row in shared)}."
            rows = [row for row in rows if row not in shared]
        if rows:
            yield table(("Argument", "Default", "Meaning"), rows)


def argument_row(argument):
    field = argument.field_info
    name = argument.name if field.kind is field.KEYWORD_ONLY else argument.name.lstrip("-").upper()
    if argument.is_flag() and argument.negatives:
        name += f"`, `{argument.negatives[0]}"
    choices = argument.get_choices()
    meaning = " ".join((argument.parameter.help or "").split())
    if choices and not argument.is_flag():
        meaning = f"One of {', '.join(f'`{choice}`' for choice in choices)}. {meaning}".rstrip()
    if argument.required:
        default = "required"
    else:
        unremarkable = (
            any(field.default is each for each in (None, False, field.empty)) or field.default == ()
        )
        default = "" if unremarkable else "on" if field.default is True else f"`{field.default}`"
    return f"`{name}`", default, meaning


def settings(struct, prefix=""):
    """(key, type, default) of each setting, those of inner tables included."""
    for field in struct.fields:
        key, options = prefix + field.encode_name, schema._options(field.type)
        inner = [(key, each) for each in options if isinstance(each, types.StructType)]
        for each in options:
            if isinstance(each, types.DictType):
                inner += [(f"{key}.NAME", one) for one in schema._options(each.value_type)]
            elif isinstance(each, types.CollectionType):
                inner += [(f"{key}[]", one) for one in schema._options(each.item_type)]
        if not all(isinstance(each, types.StructType) for each in options):
            yield f"`{key}`", schema._describe(field.type), default_of(field)
        for name, each in inner:
            if isinstance(each, types.StructType):
                yield from settings(each, f"{name}.")


def default_of(field):
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
    return "" if text in ("null", "[]", "{}") else f"`{text}`" if len(text) < 60 else "built in"


def setting_sections():
    columns = ("Key", "Type", "Default")
    yield "## Settings"
    yield (
        "The keys of [`config.toml`](configuration.md). What they mean is on the page of their kind. "
        "Where no default is given, the key is unset or empty, or the kind has its own."
    )
    yield "### At the top"
    yield table(columns, [row for row in settings(types.type_info(config._File)) if row[0] != "`providers`"])
    holders = defaultdict(set)
    for kind in kinds.MODULES:
        for row in settings(types.type_info(kinds.settings_of(kind))):
            holders[row].add(kind)
    accounts = set(kinds.SITES.values())
    classes = {"provider": set(kinds.MODULES), "API": kinds.MODULES.keys() - accounts, "account": accounts}
    for name, members in classes.items():
        yield f"### In the table of every {name}"
        yield table(columns, [row for row, held in holders.items() if held == members])
    yield "### In the tables of some kinds"
    rest = [(*row, ", ".join(sorted(held))) for row, held in holders.items() if held not in classes.values()]
    yield table((*columns, "Kinds"), sorted(rest))


def codes():
    """Every code that the source can give a client."""
    found = set()
    for name, listed in TABLES.items():
        found.update(listed(importlib.import_module(name)))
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


def explained():
    """The first page that names each word."""
    pages = [path for name in reversed(EXPLAINED_IN) if (path := PAGE.with_name(name)).exists()]
    return {word: path.name for path in pages for word in re.findall(r"`(\w+)`", path.read_text("utf-8"))}


def code_sections():
    yield "## Error codes"
    where, groups = explained(), defaultdict(list)
    for code in codes():
        groups[where.get(code)].append(f"`{code}`")
    for name in (*EXPLAINED_IN, None):
        if name in groups:
            lead = f"Explained in [{name}]({name})" if name else "Not explained yet"
            yield f"{lead}: {', '.join(groups[name])}."


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
