"""The markups that models write calls in. Each module here defines one, as `MARKUP`.

A module is found by being here. A departure from its form is a documented constant, which it passes to
`reader.allow` where it applies. Its writer in `tests/toolcalls/writers.py` puts it through the property tests
and the fuzzer.
"""

import importlib
import pkgutil

from onceway._toolcalls.markup import Markup

ALL: tuple[Markup, ...] = tuple(
    importlib.import_module(f"{__name__}.{module.name}").MARKUP for module in pkgutil.iter_modules(__path__)
)
