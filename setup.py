"""Package mapping: kernels/ and bindings/ install inside hmrnn_core, never at the top level."""

from setuptools import find_namespace_packages, setup

FOLDERS = {
    "hmrnn_core": "hmrnn_core",
    "hmrnn_core.kernels": "kernels",
    "hmrnn_core.bindings": "bindings",
}

packages = set(FOLDERS)
for package, folder in FOLDERS.items():
    inner = find_namespace_packages(folder, exclude=["*__pycache__*"])
    packages.update(f"{package}.{name}" for name in inner)

setup(
    packages=sorted(packages),
    package_dir=FOLDERS,
    package_data={"hmrnn_core": ["py.typed"]},
    include_package_data=False,
)
