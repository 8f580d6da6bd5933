"""Kind `local`: a model that runs on this machine, in a process of its own.

Every command may import this file, so it imports nothing of the `local` extra.
"""

from onceway._core.errors import Problem
from onceway._providers.local.extra import install_command, installed
from onceway._providers.local.settings import Settings
from onceway._providers.protocol import Context, Provider

__all__ = ["Settings", "build", "installed"]


def build(settings: Settings, context: Context) -> Provider:
    if not installed():
        raise Problem(
            f"Provider `{context.name}` needs the model runtime, which is not installed. "
            f"Install it with: {install_command()}"
        )
    from onceway._providers.local.provider import LocalModel

    return LocalModel(settings, context)
