"""`onceway init`."""

import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from onceway._app import config, config_file, discovery, first_config, kinds
from onceway._app.context import Context
from onceway._app.discovery import Server
from onceway._app.first_config import USUAL_PORTS
from onceway._cli.output import ask_secret, say, warn
from onceway._cli.parameters import Flag, Given
from onceway._clients import changes
from onceway._core.errors import Problem
from onceway._core.scrub import is_credential
from onceway._providers.local import extra
from onceway._system import ports
from onceway._system.files import read_text

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65_535))]

_USUAL_PORT, _PORTS_TRIED = 8000, 20


async def init(
    *,
    yes: Flag = False,
    force: Flag = False,
    port: Port = _USUAL_PORT,
    ollama_port: Port = USUAL_PORTS["ollama"],
    llamacpp_port: Port = USUAL_PORTS["llamacpp"],
    context: Given,
) -> None:
    """Find a key, local model servers and clients; write a commented config; and say what to run next.

    It asks one thing at most: for a DeepSeek API key, if it finds no key. It turns on no chat account.

    Example: `onceway init --yes`

    Parameters
    ----------
    yes
        Ask nothing.
    force
        Replace a config that is there, and keep a copy of it.
    port
        The bridge's port. If it is busy, the next free one is taken.
    ollama_port
        Where on loopback to look for Ollama; 0 not to look.
    llamacpp_port
        Where on loopback to look for llama.cpp; 0 not to look.
    """
    path, clients = context.home.config, discovery.clients(context.env)
    if changes.read(path) is not None and not force:
        say(f"{path} is there already, and stays as it is. `onceway init --force` writes a new one.")
        _next_steps(context, clients, ready=bool(context.config.providers))
        return
    ready = await write_config(
        context,
        port,
        {"ollama": ollama_port, "llamacpp": llamacpp_port},
        asks="never" if yes else "for a key",
    )
    _next_steps(context, clients, ready=ready)


async def write_config(
    context: Context,
    port: int,
    server_ports: Mapping[str, int] = USUAL_PORTS,
    *,
    asks: Literal["never", "if need be", "for a key"],
) -> bool:
    """Returns whether any provider is on."""
    path, servers = context.home.config, await discovery.servers(server_ports)
    before = changes.read(path)
    _show(context, servers, discovery.clients(context.env))
    lacks = not _has_key(context) and (
        asks == "for a key" or not (servers or first_config.keyed(context.env))
    )
    if lacks and asks != "never" and sys.stdin.isatty():
        context = _ask_for_key(context)
    on = [
        *first_config.keyed(context.env),
        *kinds.automatic(context.env),
        *(server.name for server in servers),
    ]
    text = first_config.config(_free(port, context), on, {server.name: server.base_url for server in servers})
    providers = config.parse(text, context.env, path).providers
    backups = changes.write([changes.Change(path, before, text.encode(), users=True, secret=True)])
    say(f"\nWrote {path}" + (f", with {', '.join(providers)} on." if providers else "."))
    for backup in backups:
        say(f"The earlier version is in {backup}")
    return bool(providers)


def _show(context: Context, servers: Sequence[Server], clients: Sequence[str]) -> None:
    found = [
        *(f"a key in {variable}" for variable in first_config.keyed(context.env).values()),
        *(f"{first_config.title(each.name)} at {each.base_url}, {_count(each.models)}" for each in servers),
        *(["the embedded model's runtime"] if extra.installed() else []),
        *(f"the client {name}" for name in clients),
    ]
    say("\n".join(f"Found {each}." for each in found) or "Found no key, no model server and no client.")


def _count(models: int) -> str:
    return {0: "with no model yet", 1: "with one model"}.get(models, f"with {models} models")


def _has_key(context: Context) -> bool:
    return bool(first_config.keyed(context.env))


def _ask_for_key(context: Context) -> Context:
    key = ask_secret("DeepSeek API key, to keep in the home's .env (not shown; Enter for none): ")
    if not key:
        return context
    if not is_credential(key):
        raise Problem("A key is one word of printable ASCII, so nothing was written. Copy the key again.")
    path = context.home.env
    config_file.save_variable(path, kinds.DEEPSEEK_KEY, key)
    say(f"The key is in {path}")
    return context.with_variable(kinds.DEEPSEEK_KEY, key)


def _free(port: int, context: Context) -> int:
    if (context.home.address() or "").endswith(f":{port}"):
        return port
    nearby = range(port, min(port + _PORTS_TRIED, 65_536))
    free = next((each for each in nearby if not ports.obstacle("127.0.0.1", each)), port)
    if free != port:
        warn(f"Port {port} is busy, so the bridge will use {free}.")
    return free


def unedited_port(context: Context) -> int | None:
    """The port for a new config, if there is none yet or only a first one that found nothing."""
    if (held := changes.read(context.home.config)) is None:
        return _USUAL_PORT
    port = config.document(read_text(context.home.config), context.home.config).get("port", _USUAL_PORT)
    return port if held == first_config.config(port, (), {}).encode() else None


def no_provider(context: Context) -> str:
    service = next(iter(first_config.keyed(context.env)), "openrouter")
    return (
        "No provider is on yet. Do one of these:\n"
        f"  set ANTHROPIC_API_KEY, OPENAI_API_KEY or {kinds.DEEPSEEK_KEY}, and run `onceway init --force`\n"
        "  start Ollama or llama.cpp, and run `onceway init --force`\n"
        f"  install the embedded model: {extra.install_command()}\n"
        f"  add a service, as with `onceway provider add {service}`"
    )


def _next_steps(context: Context, clients: Sequence[str], *, ready: bool) -> None:
    if not ready:
        say(f"\n{no_provider(context)}")
    running = "it is running already, and follows its config"
    steps = {
        f"onceway launch {[*clients, 'harness'][0]}": "runs it through the bridge; or, for a lasting set-up:",
        "onceway serve": running
        if context.home.address()
        else "or, from each login on: onceway service install",
        **{f"onceway setup {name}": "while the bridge runs" for name in clients or ["harness"]},
        'onceway ask "Say hello."': "to try a model without a client",
    }
    say("\nNext:")
    for command, remark in steps.items():
        say(f"  {command:<27} # {remark}")
