"""All that the benchmarks use of hmrnn beyond its public interfaces."""

import pkgutil
from importlib import import_module


def specialise_at_once() -> None:
    """Make each later call in this process build and use its specialised kernel before it returns.

    One call is then enough to warm a timing up. A tree that lacks the switch has only specialised
    kernels, and needs none.
    """
    kernels = import_module("hmrnn_core.kernels")
    # Trying the import is no test: an editable install would supply another tree's module.
    if any(module.name == "compile" for module in pkgutil.iter_modules(kernels.__path__)):
        switch = getattr(import_module("hmrnn_core.kernels.compile"), "specialise_at_once", None)
        if switch:
            switch()
