"""Where a command sends its requests."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    token: str
    model: str
