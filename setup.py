"""Package mapping, and the C library's build command.

kernels/ and bindings/ install inside hmrnn_core, never at the top level.
"""

import subprocess
import sys
from typing import ClassVar

from setuptools import Command, find_namespace_packages, setup

FOLDERS = {
    "hmrnn_core": "hmrnn_core",
    "hmrnn_core.kernels": "kernels",
    "hmrnn_core.bindings": "bindings",
}


class BuildC(Command):
    description = "build libhmrnn.so and hmrnn.h for this environment, from a checkout"
    user_options: ClassVar = [("folder=", None, "where to put them [default: build/c]")]

    def initialize_options(self) -> None:
        self.folder = None

    def finalize_options(self) -> None:
        self.folder = self.folder or "build/c"

    def run(self) -> None:
        if status := subprocess.call([sys.executable, "-m", "hmrnn_core.bindings.c", self.folder]):
            sys.exit(status)


packages = set(FOLDERS)
for package, folder in FOLDERS.items():
    inner = find_namespace_packages(folder, exclude=["*__pycache__*"])
    packages.update(f"{package}.{name}" for name in inner)

setup(
    packages=sorted(packages),
    package_dir=FOLDERS,
    package_data={"hmrnn_core": ["py.typed"], "hmrnn_core.bindings.c": ["*.c", "*.h"]},
    include_package_data=False,
    cmdclass={"build_c": BuildC},
)
