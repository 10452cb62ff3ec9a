"""The C interface. `python -m hmrnn_core.bindings.c FOLDER` builds `libhmrnn.so` there.

The library holds start-up glue alone, and forwards each function of `hmrnn.h` to `calls.py`.
"""

import hashlib
from pathlib import Path

SOURCES = Path(__file__).parent


def fingerprint() -> str:
    """A digest of what is compiled into the library, which must match the package that it calls."""
    files = [*sorted(SOURCES.glob("*.[ch]")), SOURCES / "connect.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
