"""The agent load on every wire, to a provider of that wire and to a Chat provider. Each pair has a bridge."""

from contextlib import ExitStack

import drive
import servers
from forms import CHAT, FORMS
from loads import STEPS, Agent
from targets import ADDED, CPU

PAIRS = [(form, form) for form in FORMS.values()] + [
    (form, CHAT) for form in FORMS.values() if form is not CHAT
]
ROUNDS = 10


def bridge(mock, home, provider):
    root = mock.url if provider.kind in ("openai", "responses") else mock.url.removesuffix("/v1")
    table = f'[providers.wire]\nkind = "{provider.kind}"\nbase_url = "{root}"\nmodels = ["wire"]\n'
    return servers.onceway(mock, home, settings=table)


def measure(mock, folder, quick):
    """{("wires", measure): {pair: value}}. Latency is added to that of the provider's wire, sent direct."""
    pairs = {f"{client.name} to {provider.name}": (client, provider) for client, provider in PAIRS}
    with ExitStack() as stack:
        cases = {name: drive.Case(mock, mock, Agent(form=form)) for name, form in FORMS.items()}
        for name, (client, provider) in pairs.items():
            server = stack.enter_context(bridge(mock, folder / name, provider))
            cases[name] = drive.Case(mock, server, Agent(form=client, model="wire"))
        found = drive.compare(cases, *((1, STEPS // 2) if quick else (ROUNDS, STEPS)))
    added = {name: found[name].median_ms - found[to.name].median_ms for name, (_, to) in pairs.items()}
    return {("wires", ADDED): added, ("wires", CPU): {name: found[name].cpu_ms for name in pairs}}
