"""Ask an API for its models, even if its table names them, with the key that this shell has."""

from msgspec import structs

from onceway._app import kinds
from onceway._app.context import Context
from onceway._core.errors import Stop
from onceway._core.settings import ProviderSettings
from onceway._providers import deepseek_api, protocol
from onceway._providers.api.settings import Settings

NO_LIST = (404, 405)
KEY_REFUSED = (401, 403)


def status_of(stop: Stop) -> int | None:
    """Of the answer for which `listed` raised it. None if there was none."""
    return getattr(stop.__cause__, "status", None)


async def listed(name: str, context: Context) -> list[str]:
    """Raises Problem if its key is missing, and Stop if it gives no list."""
    own = protocol.Context(name=name, home=context.home.path, env=context.env, clock=context.clock)
    adapter = kinds.build(_asking_the_server(context.provider(name)), own)
    try:
        await adapter.start()
        return [model.id for model in await adapter.models()]
    except Stop as stop:
        if (plugin := kinds.as_plugin(adapter)) and plugin.fault:  # which no bridge may have met
            raise Stop(stop.code, f"Its plug-in gave no list of models. {plugin.fault}") from None
        raise
    finally:
        await adapter.close()


def _asking_the_server(settings: ProviderSettings) -> ProviderSettings:
    if not isinstance(settings, deepseek_api.Settings):
        return structs.replace(settings, models=None)
    return Settings(
        kind="openai",
        base_url=(settings.base_url or deepseek_api.DEFAULT_ORIGIN).rstrip("/").removesuffix("/beta"),
        api_key_env=settings.api_key_env,
        headers=settings.headers,
        proxy=settings.proxy,
    )
