"""Where a loop's requests go, and with which token."""

import io
from collections.abc import Mapping

from dotenv import dotenv_values

from onceway._core.errors import Problem
from onceway._core.scrub import is_credential
from onceway._loop.client import Failure
from onceway._providers import http
from onceway._system.files import read_text
from onceway._system.home import Home


def locate(base_url: str | None, token: str | None, env: Mapping[str, str]) -> tuple[str, str]:
    """What is given, or else the bridge on the user's home. The home's token goes to that bridge alone."""
    if token is not None and not is_credential(token):
        raise ValueError("`token` must be one word of printable ASCII")
    if base_url is not None:
        http.check_base_url(base_url)
        if token is None:
            raise ValueError("`base_url` needs a `token` with it")
        return base_url, token
    try:
        home = Home.locate(env)
        if (origin := home.address()) is None:
            raise Problem(f"No bridge is running on the home {home.path}. Start one with `onceway serve`.")
        return f"{origin}/v1", token or home.token("api", {**_saved_variables(home), **env})
    except Problem as problem:
        raise Failure("unreachable", str(problem), sent=False) from None


def _saved_variables(home: Home) -> dict[str, str]:
    file = home.path / ".env"
    values = dotenv_values(stream=io.StringIO(read_text(file) if file.exists() else ""), interpolate=False)
    return {name: value for name, value in values.items() if value}
