"""The checks of each client that has been set up: its address, its token, and the Harness plugin."""

import json
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args

from onceway._app.context import Context
from onceway._app.doctor import home_files, models
from onceway._app.doctor.findings import Finding, fine, problem, warning
from onceway._clients import changes, claude_code, codex, opencode
from onceway._clients.agents import PROVIDER, SwitchedOff, address
from onceway._clients.harness import credentials, profiles
from onceway._clients.harness.profiles import Installation
from onceway._clients.harness.rows import OUR_PROVIDER, PLUGIN
from onceway._core.shapes import at
from onceway._system import plugin_reports, release
from onceway._system.plugin_reports import Profile, Report

_OTHERS = {"opencode": opencode, "codex": codex, "claude-code": claude_code}
_TOKEN_FILE = re.compile(r'readFileSync\(("(?:[^"\\]|\\.)*")')


def others(context: Context) -> Iterator[Finding]:
    for name, client in _OTHERS.items():
        found = client.check(context.env, _base_url(context), _token(context, "api"))
        if found is None or isinstance(found, SwitchedOff):
            model, setup = client.Installation.locate(context.env).model, f"setup {name}"
            yield (
                models.of_a_client(name, model, setup, context)
                or (found and _needless(name, found, setup, context))
                or fine(name, "It is set up for this bridge.")
            )
        elif isinstance(found, str):
            fault, run, command = found.partition(" Run `")
            yield problem(name, fault, f"Run `{command}" if run else f"Then run `onceway setup {name}`.")


def harness(context: Context) -> Iterator[Finding]:
    home = profiles.usual_home(context.env)
    reports = {report.profile: report for report in plugin_reports.read(context.home)}
    for profile in get_args(Profile):
        yield from _profile(Installation(home, profile), reports.get(profile), context)


def _profile(installation: Installation, report: Report | None, context: Context) -> Iterator[Finding]:
    name = f"harness {installation.profile}"
    remedy = (
        f"Run `onceway setup harness --profile {installation.profile}` with its flags, and restart Harness."
    )
    provider, plugin = (installation.effective(key) for key in (OUR_PROVIDER, PLUGIN))
    faults: list[str] = []
    if plugin is not None:  # a provider alone was written by hand, and has its token from elsewhere
        faults += _connection_faults(installation, provider, plugin, context)
        faults += _plugin_faults(installation, plugin)
    if (
        report and report.version != release.version() and not faults
    ):  # this also sees a patch that was exported
        faults.append(
            f"Its plugin last reported in as version {report.version}, and this is {release.version()}."
        )
    yield from (problem(name, fault, remedy) for fault in faults)
    ours, setup = plugin is not None and not faults, f"setup harness --profile {installation.profile}"
    off = installation.switched_off() if ours else None
    if ours and (spoilt := models.of_a_client(name, installation.model, setup, context)):
        yield spoilt
    elif off and (needless := _needless(name, off, setup, context)):
        yield needless
    elif report and not faults:
        yield fine(name, "It is set up for this bridge, and its plugin has reported in.")
    elif plugin is not None and not faults:
        yield warning(name, "Its plugin has not reported in yet.", "Start Harness while the bridge runs.")


def _needless(name: str, off: SwitchedOff, command: str, context: Context) -> Finding | None:
    if models.on_account(off.model, context):
        return None
    message = f"Its {' and '.join(off.things)} are switched off, which only an account calls for."
    risk = " One fault of the provider may then end a task." if "retries" in off.things else ""
    return warning(name, message + risk, f"Run `onceway {command}`.")


def _connection_faults(
    installation: Installation, provider: Any, plugin: Any, context: Context
) -> Iterator[str]:
    url, ours = at(provider, "baseURL"), _base_url(context)
    if ours and url != ours:
        yield f"It is set up for {address(url)}, but the bridge is at {ours}."
    if not _has_api_token(installation, provider, context):
        yield "Its API token is stale."
    if not _holds(at(plugin, "config", "adminTokenFile"), "admin", context):
        yield "Its plugin's admin token is stale."


def _has_api_token(installation: Installation, provider: Any, context: Context) -> bool:
    """In Harness's store of keys, in a header, or in a file that the header reads."""
    token, header = _token(context, "api"), at(provider, "headers", "Authorization")
    if header is None and at(provider, "apiKeyEnv") == credentials.name(installation.profile):
        return credentials.held(installation.home, installation.profile) == token
    named = _TOKEN_FILE.search(" ".join(map(str, header.values())) if isinstance(header, dict) else "")
    return header == f"Bearer {token}" or _holds(named and json.loads(named[1]), "api", context)


def _plugin_faults(installation: Installation, plugin: Any) -> Iterator[str]:
    if (version := at(plugin, "config", "version")) != release.version():
        yield f"Its plugin is of version {version}, and this is {release.version()}."
    elif any(change.needed for change in profiles.plugin_files(installation.folder / PROVIDER)):
        yield "Its plugin is old, or a file of it is missing or changed."


def _holds(file: object, kind: Literal["api", "admin"], context: Context) -> bool:
    held = changes.read(Path(file)) if isinstance(file, str) else None
    return (held or b"").decode("utf-8-sig", "replace").strip() == _token(context, kind)


def _token(context: Context, kind: Literal["api", "admin"]) -> str:
    """One that has yet to be made will be like none that a client has."""
    return home_files.token(context, kind) or secrets.token_urlsafe()


def _base_url(context: Context) -> str | None:
    """Only a running bridge's is known, since `serve` may be given another port than the config's."""
    return f"{address}/v1" if (address := context.home.address()) else None
