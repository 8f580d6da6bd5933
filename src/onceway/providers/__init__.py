"""Write a kind of provider as a plug-in.

Subclass `Provider`, and name the class in the entry point group `onceway.providers`. The entry point's name
is the `kind` in the config. `onceway.providers.testing` has the tests that every provider passes.
"""

from onceway._providers.plugins.protocol import (
    Call,
    Event,
    Finished,
    Lost,
    Model,
    Provider,
    Reasoning,
    Refused,
    Setup,
    Text,
    Usage,
)

__all__ = [
    "Call",
    "Event",
    "Finished",
    "Lost",
    "Model",
    "Provider",
    "Reasoning",
    "Refused",
    "Setup",
    "Text",
    "Usage",
]
