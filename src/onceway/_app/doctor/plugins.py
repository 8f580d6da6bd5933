"""The check of plug-ins."""

from collections.abc import Iterator

from onceway._app import plugins
from onceway._app.context import Context
from onceway._app.doctor.findings import Finding, problem, warning


def broken(context: Context) -> Iterator[Finding]:
    for each in plugins.faults(context):
        check, remedy = f"plug-in {each.kind}", "Update or uninstall its package"
        if each.provider:
            yield problem(check, str(each), f"{remedy}, or mend [providers.{each.provider}].")
        else:
            yield warning(check, str(each), f"{remedy}.")
