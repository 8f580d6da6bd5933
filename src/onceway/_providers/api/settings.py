"""Checks for the settings that the API kinds share. None repeats a value: it may be a secret."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

Images = bool | tuple[str, ...] | None

# A word of a name is short, or else in one case with digits only at its end. A key's is neither.
_WORD = re.compile(r"[A-Za-z0-9]{0,15}|(?:[A-Z]{,24}|[a-z]{,24}|(?:[A-Z]?[a-z]{2,12}+|My){1,8}+)[0-9]{,4}")
_PLAIN_NAME = re.compile(r"(?:[A-Z]*+[0-9]*+[A-Z]?(?:_|\Z))++|(?:[a-z]*+[0-9]?(?:_|\Z))++")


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
    if proxy is None:
        return
    try:
        parts = urlsplit(proxy)
        well_formed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        well_formed = False
    if not well_formed or not proxy.isprintable() or " " in proxy:
        raise ValueError("`proxy` must be an address that starts with http:// or https://")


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
