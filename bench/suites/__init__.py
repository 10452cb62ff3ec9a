"""The suites of `python -m bench`. Each is a module, or a folder with suite.py, that has SUITE."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the processes that first_answer times must not load the harness
    from bench.harness.suite import Suite

NAMES = (
    "first_answer",
    "passes",
    "surface",
    "scaling",
    "fitting",
    "intervals",
    "drop_in",
    "training",
    "memory",
    "embedding",
)
COMPARABLE = ("passes", "embedding")  # those that give --against their calls


def load(name: str) -> "Suite":
    module = import_module(f"{__name__}.{name}")
    if hasattr(module, "__path__"):
        module = import_module(f"{module.__name__}.suite")
    return module.SUITE
