"""The admin routes, the fields of reports in JSON, the metrics and the limits."""

import ast
import inspect
from unittest.mock import Mock

from msgspec import inspect as types

from onceway._app import offers, schema
from onceway._app.doctor import findings
from onceway._app.probe import stages
from onceway._cli import probe
from onceway._cli.ask import ask, excerpt
from onceway._core import limits
from onceway._ledger import bookings
from onceway._operator import transfers
from onceway._operator.reports import budgets, journal, task_totals, tokens
from onceway._pricing import report
from onceway._server import metrics
from onceway._server.admin import Admin
from onceway._server.transfer import TransferRoutes
from scripts.sections.writing import definition, documented, listed, summary, table

INTERNAL = ("/dashboard", "/admin/plugin/", "/admin/line")  # they change with our own callers
# Each is a struct, or a function that returns a dict with its keys spelt out.
REPORTS = {
    "`attempts`, each item": journal._summary,
    "`show`, besides those": journal.details,
    "`show`, its booking": bookings.Booking,
    "`status`": journal.status,
    "`tasks`, each item": task_totals.Task,
    "`usage`, each of `groups` and `totals`": report.Figures,
    "`budget`": budgets.Overview,
    "`token list`, each item": tokens.Holder,
    "`models`, each item": offers.Offer,
    "`ask`": ask.Report,
    "`excerpt`": excerpt.Report,
    "`probe`": probe._report,
    "`probe`, each of `stages`": stages.Stage,
    "`doctor`, each of `findings`": findings.Finding,
}


def sections():
    yield "## Admin routes"
    yield "[Calling it over HTTP](api.md#admin-routes) says how they are called."
    yield table(("Route", "Does"), route_rows())
    yield "### Statuses of a sign-in transfer"
    names = {"title": "SITE", "provider": "PROVIDER"}
    rows = [(f"`{status}`", said.format(**names)) for status, said in transfers._MESSAGES.items()]
    yield table(("Status", "Message"), rows)
    yield "## JSON fields"
    yield "What `--json` prints. Inner fields are in brackets."
    yield table(("Command", "Fields"), [(name, fields_of(source)) for name, source in REPORTS.items()])
    yield "## Metrics"
    rows = [(f"`onceway_{name}`", listed(labels), said) for name, (labels, said) in metrics._FAMILIES.items()]
    yield table(("Name", "Labels", "Meaning"), rows)
    yield "## Limits"
    rows = [(amount(name, getattr(limits, name)), said) for name, said in documented(limits).items()]
    yield table(("Limit", "Of"), rows)


def route_rows():
    for group in (Admin, TransferRoutes):
        for route in group(*(Mock() for _ in inspect.signature(group).parameters)).routes():
            if route.path != "/" and not route.path.startswith(INTERNAL):
                path = route.path.format(id="ID", name="NAME", site="SITE")
                yield f"`{route.method} {path}`", summary(route.handler)


def fields_of(source):
    if inspect.isclass(source):
        return ", ".join(struct_fields(types.type_info(source)))
    return listed(
        key.value for key in definition(source).body[-1].value.keys if isinstance(key, ast.Constant)
    )


def struct_fields(kind, *, deeper=True):
    """The fields of the structs that a type is or holds, and one level of those within them."""
    names = []
    for each in schema._options(kind):
        if isinstance(each, types.StructType | types.DataclassType):
            for field in each.fields:
                inner = deeper and struct_fields(field.type, deeper=False)
                names.append(f"`{field.encode_name}`" + (f" ({', '.join(inner)})" if inner else ""))
        elif held := getattr(each, "item_type", None) or getattr(each, "value_type", None):
            names += struct_fields(held, deeper=deeper)
    return list(dict.fromkeys(names))


def amount(name, value):
    return f"{value // limits.MIB} MiB" if name.endswith("_BYTES") else f"{value:,}"
