"""The `local` extra: whether it is installed, and how to install it."""

import importlib.util

from onceway._system import extras

_MODULES = ("xllamacpp", "gguf", "huggingface_hub", "jinja2", "numpy")


def installed() -> bool:
    return all(importlib.util.find_spec(module) for module in _MODULES)


def install_command() -> str:
    return extras.install_command("local")
