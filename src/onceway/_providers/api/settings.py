"""The settings of an API, and their checks. No message repeats a value: it may be a secret."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, field

from onceway._pricing.settings import ApiSettings
from onceway._providers.http import check_address, check_base_url

Images = bool | tuple[str, ...] | None
Window = Annotated[int, Meta(gt=0)]

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")  # in a header's value

_ESSENTIAL_FIELDS = ("model", "messages", "input", "tools", "stream")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_FRAMING_HEADERS = ("content-length", "content-type", "content-encoding", "transfer-encoding", "connection")
# A word of a name is short, or else in one case with digits only at its end. A key's is neither.
_WORD = re.compile(r"[A-Za-z0-9]{0,15}|(?:[A-Z]{,24}|[a-z]{,24}|(?:[A-Z]?[a-z]{2,12}+|My){1,8}+)[0-9]{,4}")
_PLAIN_NAME = re.compile(r"(?:[A-Z]*+[0-9]*+[A-Z]?(?:_|\Z))++|(?:[a-z]*+[0-9]?(?:_|\Z))++")


class Settings(ApiSettings, frozen=True, kw_only=True):
    service: str | None = None
    """A preset for the kind, address, key variable, prices and quirks. Other keys win over it."""
    choose_wire: bool = False
    """Speak the client's own wire if the service has it. It is on for a `service` without a `kind`."""
    base_url: str
    """The address, as the wire's own SDK takes it. A `service` fills this in."""
    api_key_env: str | None = None
    """The variable that holds the key. If that is not set, the bridge does not start."""
    models: tuple[str, ...] | None = None
    """The ids to offer. Without it, the server's own list, which is kept for a minute."""
    tools: Literal["native", "dsml", "json-fence", "hermes"] = "native"
    """A prompt format, for a model without native tool calls."""
    decode_text: bool = False
    """Also decode calls that the model leaks into its text."""
    allow_http: bool = False
    """Allow plain `http` beyond loopback. The key then travels unencrypted."""
    proxy: str | None = None
    """An `http://` or `https://` proxy. Variables such as `HTTPS_PROXY` are never used."""
    headers: dict[str, str] = field(default_factory=dict)
    """Sent with every request, in place of the bridge's own of the same name. `${NAME}` is a variable. The
    values count as secrets, and with a key among them the service's variable is not needed."""
    images: Images = None
    """Which models take images; the others get a placeholder. Without it, those with native tools, unless the
    server says otherwise."""
    context_window: Window | dict[str, Window] | None = None
    """In tokens, for every model or by id. Without it, the server's or else the price list's."""
    drop_fields: tuple[str, ...] = ()
    """Request fields to leave out, for a server that refuses them."""

    def __post_init__(self) -> None:
        check_base_url(self.base_url, allow_http=self.allow_http)
        check_api_root(self.base_url)
        check_key_env(self.api_key_env)
        check_proxy(self.proxy)
        check_headers(self.headers)
        check_models(self.models)
        check_images(self.images, self.models)
        check_windows(self.context_window, self.models)
        if set(self.drop_fields) & set(_ESSENTIAL_FIELDS):
            raise ValueError(f"`drop_fields` must name none of {', '.join(_ESSENTIAL_FIELDS)}")


def check_key_env(variable: str | None) -> None:
    if variable is None:
        return
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable) or not all(
        map(_WORD.fullmatch, variable.split("_"))
    ):
        raise ValueError("`api_key_env` must be the name of an environment variable, not the key itself")


def shown_key_env(variable: str) -> str:
    """The name for a message, unless it may be a short key that was pasted in its place."""
    return variable if _PLAIN_NAME.fullmatch(variable) else "the variable that `api_key_env` names"


def check_proxy(proxy: str | None) -> None:
    if proxy is not None:
        check_address(proxy, "proxy")


def check_headers(headers: Mapping[str, str]) -> None:
    names = [name.lower() for name in headers]
    if not all(map(_HEADER_NAME.fullmatch, headers)) or len(set(names)) < len(names):
        raise ValueError("`headers` must name each header once, without spaces or colons")
    if not set(names).isdisjoint(_FRAMING_HEADERS):
        raise ValueError(f"`headers` must name none of {', '.join(_FRAMING_HEADERS)}, which the bridge sets")
    for name, value in headers.items():
        if not value.isprintable() or "${" in VARIABLE.sub("", value):
            raise ValueError(f"`headers.{name}` must be one line of text, with any variable as ${{NAME}}")


def check_windows(windows: int | Mapping[str, int] | None, models: Sequence[str] | None) -> None:
    if models and isinstance(windows, Mapping) and not set(windows) <= set(models):
        raise ValueError("`context_window` must be a number, or a table of ids that are in `models`")


def check_models(models: Sequence[str] | None) -> None:
    if models is None:
        return
    if not models or not all(is_model_id(model) for model in models):
        raise ValueError("`models` must list at least one model id, and no blank one")
    if len(set(models)) < len(models):
        raise ValueError("`models` must name each model once")


def check_images(images: Images, models: Sequence[str] | None) -> None:
    if models and isinstance(images, tuple) and not set(images) <= set(models):
        raise ValueError("`images` must be true, false, or a list of ids that are in `models`")


def takes_images(images: Images, model: str, *, default: bool) -> bool:
    if images is None:
        return default
    return images if isinstance(images, bool) else model in images


def check_api_root(base_url: str) -> None:
    for route in ("/chat/completions", "/responses", "/v1/messages"):
        if base_url.rstrip("/").endswith(route):
            raise ValueError(f"`base_url` must stop before {route}, which the bridge adds")


def is_model_id(text: str) -> bool:
    return bool(text.strip()) and text.isprintable()
