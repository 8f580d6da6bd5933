"""The markups that models write calls in. Each module here defines one, as `DIALECT`."""

import importlib
import pkgutil

from onceway._toolcalls.dialect import Dialect

ALL: tuple[Dialect, ...] = tuple(
    importlib.import_module(f"{__name__}.{module.name}").DIALECT for module in pkgutil.iter_modules(__path__)
)
