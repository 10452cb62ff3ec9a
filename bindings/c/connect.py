"""The first Python that libhmrnn runs. It holds this text, since the package may be gone."""

import json
import sys
import warnings


def connect(folders: str, fingerprint: str, owned: int, entries: int, message: int) -> bytes:
    """Fill the library's table of `entries`, or return why that cannot be done.

    Only a Python that the library started, an `owned` one, is told of the build's `folders`.
    """
    try:
        if owned:
            sys.path[:0] = [folder for folder in json.loads(folders) if folder not in sys.path]
        with warnings.catch_warnings(record=True) as caught:
            from hmrnn_core.bindings import c

            if c.fingerprint() != fingerprint:
                raise ImportError("the package has changed since the library was built")
            from hmrnn_core.bindings.c import boundary, calls
        host = boundary.Host(message, bool(owned))
        host.export(calls.ENTRIES, entries)
        host.warn([str(warning.message) for warning in caught])
    except Exception as error:
        return (
            f"{sys.executable} cannot load hmrnn: {error}; install it there with its extra "
            '"c", and build libhmrnn again, with python -m hmrnn_core.bindings.c'
        ).encode(errors="backslashreplace")
    return b""
