"""Every command and its arguments, from their docstrings."""

from onceway._cli.main import application
from scripts.sections.writing import summary, table


def commands(app=None, path=()):
    """Every command, as its words and its app."""
    app = app or application({})
    for name in app:
        if not name.startswith("-"):
            yield (*path, name), app[name]
            yield from commands(app[name], (*path, name))


def sections():
    yield "## Commands"
    yield "Each takes `--help`, which has an example, and `--env-file FILE`."
    seen = {}
    for words, app in commands():
        if not app.default_command:
            continue
        yield f"### {' '.join(words)}"
        yield summary(app.default_command)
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
