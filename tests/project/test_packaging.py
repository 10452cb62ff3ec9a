"""The package as a user installs it, outside the checkout.

Building every kernel takes minutes, so the builds here start from the checkout's, less one.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import pytest

from hmrnn_core.kernels.compile import catalog, store
from hmrnn_core.kernels.compile.target import shipped_targets
from tests.bindings.c.test_programs import needs_compiler

ROOT = Path(__file__).parents[2]
BUILT = Path("kernels/compile/built")
LEFT_TO_BUILD = "transfers-add_up.o"

pytest.importorskip("build")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout"),
]

# Every module is checked, because an editable install would quietly supply any that is missing.
PROVE_ORIGIN = """
import pathlib, sys
for name, module in list(sys.modules.items()):
    if name.split(".")[0] == "hmrnn_core":
        for origin in getattr(module, "__path__", None) or [module.__file__]:
            assert pathlib.Path(origin).is_relative_to(sys.argv[1]), (name, origin)
assert "hmrnn_core.kernels.compile.lowering" not in sys.modules, "Numba compiled something"
print("imported from", pathlib.Path(sys.modules["hmrnn_core"].__file__).parents[1])
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, site):
    """With a cache that is empty and cannot be written."""
    environment = os.environ | {"PYTHONPATH": str(site), "HMRNN_CACHE_DIR": os.devnull}
    return run(sys.executable, "-B", "-c", code, site, cwd=site.parent, env=environment)


def copy_builds(tree):
    shutil.copytree(ROOT / BUILT, tree / BUILT, ignore=shutil.ignore_patterns(LEFT_TO_BUILD))


def copy_working_tree(copy):
    """As it stands, uncommitted changes included."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listing.split("\0")):
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)


def wheel_by_way_of_an_sdist(tree, folder):
    build = sys.executable, "-m", "build", "--no-isolation", "--outdir", folder
    run(*build, "--sdist", tree)
    (sdist,) = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    (unpacked,) = (folder / "unpacked").iterdir()
    copy_builds(unpacked)
    run(*build, "--wheel", unpacked)
    (wheel,) = folder.glob("*.whl")
    assert wheel.stat().st_size < 20e6
    return wheel


def repository_without_symlinks(tree):
    """As Git checks one out on Windows: each link is a file that holds its target."""
    for link in (tree / "hmrnn_core/kernels", tree / "hmrnn_core/bindings"):
        target = str(link.readlink())
        link.unlink()
        link.write_text(target)
    copy_builds(tree)
    # Under a git hook, GIT_DIR and its kin would point these commands at the real repository.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    git = ("git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "--all", "--force"], ["commit", "--message", "Snapshot"]):
        run(*git, *command, cwd=tree, env=environment)
    return f"git+{tree.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "git"])
def site(request, tmp_path_factory):
    """A folder that holds the installed package and nothing else."""
    folder = tmp_path_factory.mktemp(request.param)
    tree = folder / "tree"
    copy_working_tree(tree)
    if request.param == "wheel":
        source = wheel_by_way_of_an_sdist(tree, folder)
    else:
        source = repository_without_symlinks(tree)
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", source)
    return folder / "site"


def test_readme_example_runs_on_the_install_without_compiling(site):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert run_python(example + PROVE_ORIGIN, site).endswith(f"imported from {site}\n")


def test_install_holds_the_sources_and_every_build_and_nothing_else(site):
    expected = {Path("hmrnn_core/py.typed")}
    for folder in ("hmrnn_core", "kernels", "bindings"):
        inside = Path() if folder == "hmrnn_core" else Path("hmrnn_core")
        expected |= {inside / path.relative_to(ROOT) for path in (ROOT / folder).rglob("*.py")}
    expected |= {"hmrnn_core" / path.relative_to(ROOT) for path in ROOT.glob("bindings/c/*.[ch]")}
    expected |= {
        Path("hmrnn_core", BUILT, store.VERSION, name)
        for program in catalog.all_programs().values()
        for target in shipped_targets()
        for name in catalog.entries_of(program, target)
    }
    installed = {
        path.relative_to(site)
        for path in site.rglob("*")
        if path.is_file() and path.parent.name != "__pycache__" and ".dist-info" not in str(path)
    }
    assert any(path.name == LEFT_TO_BUILD for path in expected)
    assert installed == expected


@needs_compiler
def test_c_library_builds_from_the_install(site):
    environment = os.environ | {"PYTHONPATH": str(site)}
    run(sys.executable, "-m", "hmrnn_core.bindings.c", "c", cwd=site.parent, env=environment)
    assert {path.name for path in (site.parent / "c").iterdir()} == {"hmrnn.h", "libhmrnn.so"}
    call = "import ctypes; assert ctypes.CDLL('c/libhmrnn.so').hmrnn_data_free(None) == 0"
    assert run_python(call + PROVE_ORIGIN, site).endswith(f"imported from {site}\n")


def test_install_requires_no_peer(site):
    (distribution,) = metadata.distributions(path=[str(site)])
    required = {re.match(r"[\w-]+", line)[0] for line in distribution.requires if ";" not in line}
    assert required == {"llvmlite", "narwhals", "numba", "numpy", "torch", "tqdm"}


def test_importing_the_core_leaves_torch_alone(site):
    assert run_python("import sys, hmrnn_core; print('torch' in sys.modules)", site) == "False\n"
