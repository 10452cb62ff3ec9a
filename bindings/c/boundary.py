"""Python functions as C callbacks, whose exceptions and warnings become statuses and messages."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

import cffi

from hmrnn_core import ImpossibleSequenceError
from hmrnn_core.bindings.c import SOURCES
from hmrnn_core.bindings.c.listener import Listener


def _declarations() -> str:
    """hmrnn.h as cffi reads it: with no directives, and each function as a type of its name."""
    header = (SOURCES / "hmrnn.h").read_text()
    plain = re.sub(r"^#ifdef __cplusplus.*?^#endif|^#.*?$", "", header, flags=re.M | re.S)
    return re.sub(r"^(?=hmrnn_status |const char )", "typedef ", plain, flags=re.M)


ffi = cffi.FFI()
Pointer: TypeAlias = cffi.FFI.CData
ffi.cdef(_declarations())
_header = ffi.dlopen(None)  # for its constants

# The first that fits is taken.
_STATUSES = {
    ImpossibleSequenceError: _header.HMRNN_IMPOSSIBLE,
    ValueError: _header.HMRNN_INVALID,
    MemoryError: _header.HMRNN_NO_MEMORY,
    KeyboardInterrupt: _header.HMRNN_INTERRUPTED,
    BaseException: _header.HMRNN_INTERNAL,
}
_listener = Listener()
_callbacks: list[Pointer] = []  # which C may call for as long as Python runs


class Host:
    """A loaded libhmrnn. `message` is the address of its function that finds a thread's buffers."""

    def __init__(self, message: int, owned: bool) -> None:
        self._message = ffi.cast("char *(*)(int)", message)
        _listener.all_threads |= owned

    def export(self, functions: Sequence[Callable[..., None]], address: int) -> None:
        """Write a callback for each of `functions` to the table at `address`."""
        callbacks = [self._callback(function) for function in functions]
        _callbacks.extend(callbacks)
        ffi.cast("void **", address)[0 : len(callbacks)] = callbacks

    def warn(self, texts: list[str]) -> None:
        """Add a line for each of `texts` to this thread's warning."""
        if texts:
            self._add(self._message(1), "".join(f"{text}\n" for text in dict.fromkeys(texts)))

    def _callback(self, function: Callable[..., None]) -> Pointer:
        def call(*arguments: object) -> int:
            heard: list[str] = []
            try:
                _listener.begin(heard)
                function(*arguments)
            finally:
                _listener.end()
                self.warn(heard)
            return 0

        signature = f"hmrnn_{function.__name__}"
        return ffi.callback(signature, call, error=_header.HMRNN_INTERNAL, onerror=self._fail)

    def _fail(self, kind: type[BaseException], error: BaseException, _: object) -> int:
        status = next(code for cause, code in _STATUSES.items() if issubclass(kind, cause))
        expected = status != _header.HMRNN_INTERNAL and str(error)
        self._add(self._message(0), expected or repr(error))
        return int(status)

    @staticmethod
    def _add(buffer: Pointer, text: str) -> None:
        whole = ffi.string(buffer) + text.encode(errors="backslashreplace")
        cut = whole[: _header.HMRNN_MESSAGE_SIZE - 1].decode(errors="ignore").encode()
        ffi.memmove(buffer, cut + b"\0", len(cut) + 1)
