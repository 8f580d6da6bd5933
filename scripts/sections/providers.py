"""The services, the models that are built in, and DeepSeek's prices."""

from onceway._app import kinds
from onceway._pricing import prices
from onceway._providers import deepseek_api
from onceway._providers.services.table import SERVICES
from onceway._providers.tabs.pages import PAGES
from scripts.sections.writing import listed, table


def sections():
    yield "## Services"
    yield "What `service = NAME` stands for. A service's own wire comes first."
    yield table(("Service", "Wires", "Address", "Key", "Default model"), map(service_row, SERVICES))
    yield "## Built-in models"
    yield table(("Kind", "Address", "Models"), model_rows())
    for since, rates in prices.DEEPSEEK.items():
        yield f"## DeepSeek's prices from {since}"
        yield "For a million tokens."
        rows = [(*key, *map(str, (each.cache_hit, each.input, each.output))) for key, each in rates.items()]
        yield table(("Model", "Currency", "Tariff", "Cache hit", "Other input", "Output"), rows)


def service_row(name):
    service = SERVICES[name]
    address = service.origin and service.origin + next(iter(service.apis.values())).path
    cells = (f"`{each}`" if each else "" for each in (address, service.key_env, service.default_model))
    return f"`{name}`", ", ".join(map(str.title, service.apis)), *cells


def model_rows():
    names = [f"`{model.id}`" + " (not listed)" * (not model.listed) for model in deepseek_api.MODELS]
    yield "`deepseek-api`", f"`{deepseek_api.DEFAULT_ORIGIN}`", ", ".join(names)
    for kind in kinds.SITES.values():
        settings = kinds.settings_of(kind)(kind=kind)
        if getattr(settings, "base_url", None):
            names = [f"`{id}` (`{getattr(own, 'model', own)}`)" for id, own in settings.models.items()]
            yield f"`{kind}`", f"`{settings.base_url}`", ", ".join(names)
    for kind, page in PAGES.items():
        yield f"`{kind}` in a tab", listed(page.layout.origins), f"`{kind}`"
