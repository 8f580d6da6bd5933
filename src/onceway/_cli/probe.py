"""`onceway probe`."""

from pathlib import Path

from onceway._app.context import Context
from onceway._app.probe import captures, running
from onceway._app.probe.running import Probe
from onceway._cli.output import emit, masked, say, warn
from onceway._cli.parameters import Flag, Given, Json
from onceway._core.errors import Problem
from onceway._system.files import expanded, read_text


async def probe(
    provider: str | None = None,
    /,
    *,
    generate: Flag = False,
    model: str | None = None,
    capture: Path | None = None,
    replay: Path | None = None,
    json: Json = False,
    context: Given,
) -> int:
    """Show stage by stage whether a provider works today. Without --generate it only reads.

    Example: `onceway probe deepseek --capture report.txt`

    Parameters
    ----------
    provider
        The provider's name in the config file.
    generate
        Also spend one generation, which should call one tool.
    model
        With --generate: the model to try, in place of the default one.
    capture
        Write the shapes of the exchange to this file, for a bug report. It gets no credential or text.
    replay
        In place of a provider: feed this capture to the parsers, offline.
    """
    if replay and not (provider or generate or model or capture):
        return _replay(expanded(replay), context, json=json)
    if replay or not provider:
        raise Problem("Name a provider, or give --replay FILE alone. `onceway provider list` has the names.")
    if model and not generate:
        raise Problem("--model is for --generate.")
    if capture:
        expanded(capture).open("ab").close()  # so that a wrong path costs no call
    found = await running.run(provider, context, generate=generate, model=model)
    if capture:
        expanded(capture).write_text(masked(captures.text_of(found)), encoding="utf-8", newline="\n")
        warn(f"The capture is in {capture}.")
    emit(_report(found)) if json else _show(found)
    return int(not found.ok)


def _report(found: Probe) -> dict[str, object]:
    return {
        "provider": found.provider,
        "kind": found.settings.kind if found.settings else None,
        "ok": found.ok,
        "stages": found.stages,
        "models": found.listed,
        "paused": found.pause.code if found.pause else None,
        "attempt": found.attempt,
    }


def _show(found: Probe) -> None:
    for stage in found.stages:
        say(f"{stage.name:10}{stage.status:9}{stage.message}")
    if found.pause:
        say(f"It stays paused, for {found.pause.code}. `onceway status` shows the way on.")


def _replay(file: Path, context: Context, *, json: bool) -> int:
    readings = captures.replayed(read_text(file), context)
    if json:
        emit(readings)
    else:
        for each in readings:
            say(f"{each.call}: {each.outcome}" + (f" ({each.detail})" if each.detail else ""))
    return int(not all(each.ok for each in readings))
