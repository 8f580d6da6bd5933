"""What can be known about a service."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from onceway._providers.services.rules import Case, Rule
from onceway._wire.fields import Json


class Api(Struct, frozen=True):
    """One wire of a service."""

    path: str  # of the `base_url` that this wire's own SDK would be given
    quirks: Mapping[str, Any] = {}  # those fields of `Quirks` in which it differs from the wire's usual ones
    rules: tuple[Rule, ...] = ()  # applied in order to each request
    refuses: tuple[Case, ...] = ()  # requests that must go on another of its wires
    key_header: tuple[str, str] | None = None  # the key also goes in this header, after this text
    models_path: str | None = None  # None: the wire's own
    listed_prefix: str = ""  # its list puts this before each id
    web_search: bool = False  # it runs a client's search tool
    named_choice: bool = True  # False: the named tool is offered alone, and a call is required
    loosen: Callable[[Json], None] | None = None  # takes what it would refuse out of one part of a schema
    unsigned_call: Json | None = None  # what it wants in place of a signature, on another model's call
    checks_signatures: str = ""  # a pattern for the models that do


class Service(Struct, frozen=True, kw_only=True):
    title: str
    origin: str | None  # None: each user has their own
    apis: Mapping[str, Api]  # by wire; the first is its own
    hosts: tuple[str, ...] = ()  # patterns for those that imply it
    key_env: str | None = None
    default_model: str | None = None  # one that is fit for coding
    price_list: str | None = None
    may_lack_list: bool = False  # then its default model alone is offered
    self_hosted: bool = False  # only the server can tell how it has loaded a model
    free_on_loopback: bool = False
    runs_tools_on: tuple[str, ...] | None = None  # the only wires that have built-in tools; None: any may
    goes_on_generating: bool = False  # it finishes and bills a stream whose reader has left
    efforts: Mapping[str, tuple[str, ...]] = {}  # by a pattern of model ids; the first that fits counts


UNKNOWN = Service(title="", origin=None, apis={}, self_hosted=True)
