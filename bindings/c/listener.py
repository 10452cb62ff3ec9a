"""Collect each thread's warnings, which `warnings.catch_warnings` cannot do safely."""

import os
import threading
import warnings
from collections.abc import Callable
from typing import Any


class Listener:
    """Takes a thread's warnings between `begin` and `end`, whatever the filters say.

    With `all_threads`, a warning from any other thread goes to every call in progress. Without,
    it belongs to the host's own Python code, and takes its usual course.
    """

    def __init__(self) -> None:
        self.all_threads = False
        self._calls: dict[int, list[str]] = {}
        self._lock = threading.Lock()
        self._usual: Callable[..., None] = warnings.showwarning

        class Wanted(type):
            def __subclasscheck__(_, category: type) -> bool:
                for_developers = DeprecationWarning | PendingDeprecationWarning | ResourceWarning
                return bool(self._hearers()) and not issubclass(category, for_developers)

        self._filter = ("always", None, Wanted("Wanted", (Warning,), {}), None, 0)
        os.register_at_fork(after_in_child=self._forget_other_threads)

    def _forget_other_threads(self) -> None:
        self._calls = {}
        self._lock = threading.Lock()

    def _hearers(self) -> list[list[str]]:
        if (heard := self._calls.get(threading.get_ident())) is not None:
            return [heard]
        return list(self._calls.values()) if self.all_threads else []

    def _show(self, message: Warning | str, *details: object) -> None:
        hearers = self._hearers()
        for heard in hearers:
            heard.append(str(message))
        if not hearers:
            self._usual(message, *details)

    def begin(self, heard: list[str]) -> None:
        module: Any = warnings
        with self._lock:
            self._calls[threading.get_ident()] = heard
            if self._filter not in module.filters:
                module.filters.insert(0, self._filter)
            if module.showwarning != self._show:
                self._usual = module.showwarning
                module.showwarning = self._show

    def end(self) -> None:
        module: Any = warnings
        with self._lock:
            self._calls.pop(threading.get_ident(), None)
            if not self._calls and self._filter in module.filters:
                module.filters.remove(self._filter)
            if not self._calls and module.showwarning == self._show:
                module.showwarning = self._usual
