"""The first config: a table for what was found, and one in comments for what was not."""

from collections.abc import Collection, Mapping

from onceway._app import kinds
from onceway._core.scrub import is_credential
from onceway._providers.services.table import SERVICES

USUAL_PORTS = {"ollama": 11434, "llamacpp": 8080}

_TOP = """\
# The settings of onceway. `onceway doctor` checks them, and docs/reference.md lists them all.
# A running bridge takes up any change but that of its address. Keys go in .env, beside this file.

port = {port}

# Each [providers.NAME] table turns a provider on. To use one that is in comments, remove its `# `.
# `onceway provider add NAME` adds another, such as anthropic, openai or openrouter.
"""
_DEEPSEEK = f"""\
## DeepSeek's official API, with the key from {kinds.DEEPSEEK_KEY}.
[providers.deepseek-api]
kind = "deepseek-api"
# currency = "USD"  # that of your balance; by default CNY
# budget.cost_per_day = "20.00"  # a hard cap, over any 24 hours
"""
_SERVICE = """\
## {title}, with the key from {variable}.
[providers.{name}]
service = "{name}"
{address}# budget.cost_per_day = "20.00"  # a hard cap in USD, over any 24 hours
"""
_OWN_ADDRESS = 'base_url = "https://your-resource.example/openai/v1"  # put yours here\n'
_SERVER = """\
## {title}, or any other server that speaks Chat Completions.
[providers.{name}]
kind = "openai"
base_url = "{base_url}"
# context_window = 65536  # to ask Ollama for another, or for a server that does not tell its own
# tools = "hermes"  # for a model without native tool calls
"""
_LOCAL = """\
## A small model inside the bridge, downloaded on first use. It needs the extra `local`.
[providers.local]
kind = "local"
# model = "/path/to/your.gguf"
"""
_ACCOUNT = """\
## Your own chat account. The site's terms may forbid this, and accounts have been restricted for it.
## Read docs/accounts.md first. Then sign in with `onceway login deepseek`.
[providers.deepseek]
kind = "deepseek-web"
"""


def keyed(env: Mapping[str, str]) -> dict[str, str]:
    """The providers whose usual variable holds a key, each with that variable."""
    usual = {"deepseek-api": kinds.DEEPSEEK_KEY, **{name: each.key_env for name, each in SERVICES.items()}}
    return {name: each for name, each in usual.items() if each and is_credential(env.get(each, "").strip())}


def config(port: int, found: Collection[str], base_urls: Mapping[str, str]) -> str:
    """Providers that are on come first, the best one leading: its first model is the default."""
    urls = {name: f"http://127.0.0.1:{usual}/v1" for name, usual in USUAL_PORTS.items()} | dict(base_urls)
    services = {name: each for name, each in SERVICES.items() if name in found and each.key_env}
    on = [name for name in found if name not in services or services[name].origin]
    tables = {
        "deepseek-api": _DEEPSEEK,
        **{
            name: _SERVICE.format(
                title=each.title,
                name=name,
                variable=each.key_env,
                address="" if each.origin else _OWN_ADDRESS,
            )
            for name, each in services.items()
        },
        **{name: _SERVER.format(title=title(name), name=name, base_url=url) for name, url in urls.items()},
        "local": _LOCAL,
        "deepseek": _ACCOUNT,
    }
    live = [table.replace("## ", "# ") for name, table in tables.items() if name in on]
    rest = [_commented(table) for name, table in tables.items() if name not in on]
    return "\n".join([_TOP.format(port=port), *live, *rest])


def title(server: str) -> str:
    return SERVICES[server].title


def _commented(table: str) -> str:
    return "".join(line if line.startswith("## ") else f"# {line}" for line in table.splitlines(True))
