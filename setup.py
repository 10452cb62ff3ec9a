"""Package mapping, and the commands that build the kernels and the C library.

kernels/ and bindings/ install inside hmrnn_core, never at the top level.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

from setuptools import Command, find_namespace_packages, setup
from setuptools.command.build_py import build_py

FOLDERS = {
    "hmrnn_core": "hmrnn_core",
    "hmrnn_core.kernels": "kernels",
    "hmrnn_core.bindings": "bindings",
}
BUILT = Path("kernels/compile/built")


class BuildWithKernels(build_py):
    """Also builds the general kernels, from the package as it will be installed.

    An editable install gets none, since each edit would outdate them: see `make kernels`.
    """

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        if BUILT.exists():  # those that match the sources need not be built again
            shutil.copytree(BUILT, Path(self.build_lib, "hmrnn_core", BUILT), dirs_exist_ok=True)
        command = [sys.executable, "-B", "-m", "hmrnn_core.kernels.compile"]
        subprocess.run(command, cwd=self.build_lib, check=True)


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
    inner = find_namespace_packages(folder, exclude=["*__pycache__*", "*compile.built*"])
    packages.update(f"{package}.{name}" for name in inner)

setup(
    packages=sorted(packages),
    package_dir=FOLDERS,
    package_data={"hmrnn_core": ["py.typed"], "hmrnn_core.bindings.c": ["*.c", "*.h"]},
    include_package_data=False,
    cmdclass={"build_py": BuildWithKernels, "build_c": BuildC},
)
