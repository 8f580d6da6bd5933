"""What can be known about a service."""

from collections.abc import Mapping

from msgspec import Struct


class Api(Struct, frozen=True):
    """One wire of a service."""

    path: str  # of the `base_url` that this wire's own SDK would be given


class Service(Struct, frozen=True, kw_only=True):
    title: str
    origin: str | None  # None: each user has their own
    apis: Mapping[str, Api]  # by wire; the first is its own
    hosts: tuple[str, ...] = ()  # patterns for those that imply it
    key_env: str | None = None
    default_model: str | None = None  # one that is fit for coding
    price_list: str | None = None
    free_on_loopback: bool = False
    goes_on_generating: bool = False  # it finishes and bills a stream whose reader has left
