"""The one store of built kernels: the package's own folder, and the user's cache.

An entry is a file, in a folder named after a digest of the kernels' sources. So an edit to any of
them leaves every older entry unused. A file starts with a checksum of its name and its content, and
one that fails it counts as absent.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from numba.misc.appdirs import user_cache_dir

SOURCES = Path(__file__).parents[1]
SHIPPED = Path(__file__).with_name("built")
CHECKSUM_BYTES = 32


def find_sources(*, with_cuda: bool = False) -> list[Path]:
    """The modules under kernels/, in whichever folder, but not editors' hidden files."""
    paths = (path.relative_to(SOURCES) for path in SOURCES.rglob("*.py"))
    visible = (path for path in paths if not any(part.startswith(".") for part in path.parts))
    return sorted(path for path in visible if with_cuda or path.parts[0] != "cuda")


def digest_sources(*, with_cuda: bool = False) -> str:
    digest = hashlib.sha256()
    for path in find_sources(with_cuda=with_cuda):
        digest.update(path.as_posix().encode() + (SOURCES / path).read_bytes())
    return digest.hexdigest()[:16]


# Of the sources that this process has imported.
VERSION = digest_sources()


def cache_folder() -> Path:
    if chosen := os.environ.get("HMRNN_CACHE_DIR"):
        return Path(chosen)
    usual = Path(user_cache_dir("hmrnn", appauthor=False))
    # Without a home it is relative, and code must never be loaded from the working directory.
    return usual if usual.is_absolute() else Path(os.devnull)


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(f"{VERSION}/{name}".encode() + content).digest()


def read_from(folder: Path, name: str) -> bytes | None:
    """None if the entry is absent, unreadable or damaged."""
    try:
        entry = (folder / VERSION / name).read_bytes()
    except OSError:
        return None
    content = entry[CHECKSUM_BYTES:]
    return content if entry[:CHECKSUM_BYTES] == _checksum(name, content) else None


def read(name: str) -> bytes | None:
    return read_from(SHIPPED, name) or read_from(cache_folder(), name)


def write_to(folder: Path, name: str, content: bytes) -> None:
    """Readers see the whole entry or none."""
    path = folder / VERSION / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as private:
        draft = Path(private, "entry")
        draft.write_bytes(_checksum(name, content) + content)
        draft.replace(path)


def keep(name: str, content: bytes) -> None:
    """Cache an entry, if the disk allows it.

    It is not kept if the sources have changed since the import, as it may then be of either.
    """
    with suppress(OSError):
        if digest_sources() == VERSION:
            write_to(cache_folder(), name, content)
