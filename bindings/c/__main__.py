"""Build libhmrnn.so for this Python environment, and put it in a folder with hmrnn.h."""

import argparse
import json
import os
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from hmrnn_core.bindings.c import SOURCES, fingerprint


def _literal(text: str | Path) -> str:
    """A C string of the bytes of `text`, whatever they are."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


def _describe_environment() -> str:
    """The text of environment.h, from which the library finds this Python and its packages."""
    cffi = find_spec("cffi")
    if not (cffi and cffi.origin):
        raise FileNotFoundError('cffi is not installed; install hmrnn with its extra "c"')
    folder, version = map(sysconfig.get_config_var, ("LIBDIR", "LDVERSION"))
    libpython = Path(folder, f"libpython{version}.so.1.0")
    for needed in (libpython, Path(sysconfig.get_path("include"), "Python.h")):
        if not needed.exists():
            raise FileNotFoundError(
                f"{needed} is missing; install Python's development package, or use a Python "
                "built with --enable-shared"
            )
    search_path = filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))
    folders = [SOURCES.parents[2], *map(Path, search_path)]
    strings: dict[str, str | Path] = {
        "EXECUTABLE": sys.executable,
        "LIBPYTHON": libpython,
        "STANDARD_LIBRARY": sysconfig.get_path("stdlib"),
        "PACKAGES": Path(cffi.origin).parents[1],
        "FOLDERS": json.dumps([str(folder.absolute()) for folder in folders]),
        "FINGERPRINT": fingerprint(),
        "CONNECT": (SOURCES / "connect.py").read_text(),
    }
    values = {name: _literal(text) for name, text in strings.items()}
    values["USER_SITE"] = "1" if site.ENABLE_USER_SITE else "0"
    return "".join(f"#define {name} {value}\n" for name, value in values.items())


def build(folder: Path) -> Path:
    """Compile with `$CC`, or else `cc`, and return the library's path."""
    if sys.platform != "linux":
        raise OSError("libhmrnn builds on Linux only")
    environment = _describe_environment()
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / "libhmrnn.so"
    with TemporaryDirectory(dir=folder) as scratch:
        Path(scratch, "environment.h").write_text(environment)
        built = Path(scratch, library.name)
        command = [
            *shlex.split(os.getenv("CC") or "cc"),
            *("-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-pthread"),
            # Python keeps pointers into the library, so dlclose must not unmap it.
            f"-Wl,-z,nodelete,-soname,{library.name}",
            *("-I", scratch, "-I", sysconfig.get_path("include")),
            *map(str, sorted(SOURCES.glob("*.c"))),
            *("-o", str(built), "-ldl", "-lm"),
        ]
        subprocess.run(command, check=True)
        built.replace(library)  # a running program keeps the file that it has mapped
    shutil.copyfile(SOURCES / "hmrnn.h", folder / "hmrnn.h")
    return library


def main() -> None:
    parser = argparse.ArgumentParser("python -m hmrnn_core.bindings.c", description=__doc__)
    parser.add_argument("folder", type=Path)
    try:
        print(build(parser.parse_args().folder.absolute()))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"libhmrnn was not built: {error}")


if __name__ == "__main__":
    main()
