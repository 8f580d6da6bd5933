"""The parameters that many commands share."""

from typing import Annotated

from cyclopts import Parameter

from onceway._app.context import Context

Given = Annotated[Context, Parameter(parse=False)]
Flag = Annotated[bool, Parameter(negative=())]
Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON.")]
Yes = Annotated[bool, Parameter(name="--yes", negative=(), help="Confirm without being asked.")]
# For a command that asks nothing, so that a script can put --yes after whichever one a stop names.
Unasked = Annotated[bool, Parameter(name="--yes", negative=(), show=False)]
