"""The check of tracing. It sends nothing."""

from collections.abc import Iterator

from onceway._app.context import Context
from onceway._app.doctor.findings import Finding, fine, warning
from onceway._app.tracing import variables
from onceway._core.errors import Problem


def exporters(context: Context) -> Iterator[Finding]:
    """Only a warning: the bridge serves all the same, and the variables may be meant for another program."""
    if not (given := variables.of(context.env)):
        return
    try:
        variables.exporters(given)
    except Problem as lack:
        yield warning("tracing", "OTEL_* variables ask for traces, but none can be exported.", str(lack))
    else:
        yield fine("tracing", f"Traces go to {variables.destination(given)}.")
