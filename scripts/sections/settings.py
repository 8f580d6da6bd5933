"""The keys of the config file, each with its field's docstring, and the variables that override them."""

import json
from collections import defaultdict

import msgspec
from msgspec import inspect as types

from onceway._app import config, kinds, schema, variables
from onceway._providers.allowance import PRESETS
from scripts.sections.writing import documented, listed, table

COLUMNS = ("Key", "Type", "Default", "Meaning")


def settings(struct, prefix=""):
    """(key, type, default, meaning) of each setting, those of inner tables included."""
    for field in struct.fields:
        key, options = prefix + field.encode_name, schema._options(field.type)
        inner = [(key, each) for each in options if isinstance(each, types.StructType)]
        for each in options:
            if isinstance(each, types.DictType):
                inner += [(f"{key}.NAME", one) for one in schema._options(each.value_type)]
            elif isinstance(each, types.CollectionType):
                inner += [(f"{key}[]", one) for one in schema._options(each.item_type)]
        if not all(isinstance(each, types.StructType) for each in options):
            yield f"`{key}`", schema._describe(field.type), default_of(field), meaning_of(field, struct.cls)
        for name, each in inner:
            if isinstance(each, types.StructType):
                yield from settings(each, f"{name}.")


def default_of(field):
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
    return "" if text in ("null", "[]", "{}") else f"`{text}`" if len(text) < 200 else "built in"


def meaning_of(field, settings):
    """A field that only changes a default has the docstring of the one that it inherits from."""
    owners = [each for each in settings.__mro__ if each.__module__.startswith("onceway")]
    return next((found[field.name] for found in map(documented, owners) if field.name in found), "")


def at_the_top():
    return [row for row in settings(types.type_info(config._File)) if row[0] != "`providers`"]


def by_kind():
    """Each kind's rows. A key without a docstring means what it does in the first kind that has one."""
    rows = {kind: list(settings(types.type_info(kinds.settings_of(kind)))) for kind in kinds.MODULES}
    usual = {key: meaning for each in reversed(rows.values()) for key, *_, meaning in each if meaning}
    return {
        kind: [(*row[:3], row[3] or usual.get(row[0], "")) for row in each] for kind, each in rows.items()
    }


def sections():
    yield "## Settings"
    yield "The keys of [`config.toml`](running.md#the-config). One without a default is unset or empty."
    yield "### At the top"
    yield table(COLUMNS, at_the_top())
    rows, accounts = by_kind(), set(kinds.SITES.values())
    for name, members in {
        "provider": rows.keys(),
        "API": rows.keys() - accounts,
        "account": accounts,
    }.items():
        shared = [row for row in rows[min(members)] if all(row in rows[kind] for kind in members)]
        rows = {
            kind: [row for row in each if kind not in members or row not in shared]
            for kind, each in rows.items()
        }
        yield f"### In the table of every {name}"
        yield table(COLUMNS, shared)
    alike = defaultdict(list)
    for kind, own in rows.items():
        alike[tuple(own)].append(kind)
    for own, members in alike.items():
        yield f"### Only for {listed(members)}"
        yield table(COLUMNS, own)
    yield from preset_sections()
    yield from variable_sections()


def preset_sections():
    yield "### Presets for an account's budget"
    presets = [msgspec.structs.asdict(each) for each in PRESETS.values()]
    rows = [(f"`{key}`", *(str(each[key]) for each in presets)) for key in presets[0]]
    yield table(("Key", *(f"`--preset {name}`" for name in PRESETS)), rows)


def variable_sections():
    yield "## Variables"
    yield "These override the file. `<PROVIDER>` is a provider's name in capitals, or its site's."
    scopes = {
        "at the top": variables._TOP,
        "of every provider": variables._EVERY_PROVIDER,
        "of every account": variables._EVERY_ACCOUNT,
        **{f"of kind `{kind}`": rules for kind, rules in variables._BY_KIND.items()},
    }
    rows = [
        (
            f"`{name.replace('*', '<PROVIDER>')}`",
            f"`{key}` {scope.replace('every', 'that') if '*' in name else scope}"
            + ", only from a `.env` file" * (name in variables.FILE_ONLY),
            variables._FORMS.get(parse, "text"),
        )
        for scope, rules in scopes.items()
        for name, (key, parse) in rules.items()
    ]
    yield table(("Variable", "Sets", "Value"), rows)
