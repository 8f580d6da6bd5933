"""The markups that models write calls in. Each module here defines one, as `MARKUP`."""

import importlib
import pkgutil

from onceway._toolcalls.markup import Markup

ALL: tuple[Markup, ...] = tuple(
    importlib.import_module(f"{__name__}.{module.name}").MARKUP for module in pkgutil.iter_modules(__path__)
)
