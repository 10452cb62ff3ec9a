"""The package as a user installs it, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tests.bindings.c.test_programs import needs_compiler

ROOT = Path(__file__).parents[2]

pytest.importorskip("build")
pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")

# Every module is checked, because an editable install would quietly supply any that is missing.
PROVE_ORIGIN = """
import pathlib, sys
for name, module in list(sys.modules.items()):
    if name.split(".")[0] == "hmrnn_core":
        for origin in getattr(module, "__path__", None) or [module.__file__]:
            assert pathlib.Path(origin).is_relative_to(sys.argv[1]), (name, origin)
print("imported from", pathlib.Path(sys.modules["hmrnn_core"].__file__).parents[1])
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, site):
    environment = os.environ | {"PYTHONPATH": str(site)}
    return run(sys.executable, "-c", code, site, cwd=site.parent, env=environment)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the working tree as it stands, uncommitted changes included."""
    copy = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listing.split("\0")):
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    # Under a git hook, GIT_DIR and its kin would point these commands at the real repository.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    git = ("git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Snapshot"]):
        run(*git, *command, cwd=copy, env=environment)
    return copy


@pytest.fixture(scope="module", params=["wheel", "git"])
def site(request, repository, tmp_path_factory):
    """A folder that holds the installed package and nothing else."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        # Given no target, `build` makes the sdist and then the wheel from that.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
        (source,) = folder.glob("*.whl")
    else:
        source = f"git+{repository.as_uri()}"
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", source)
    return folder / "site"


def test_readme_example_runs_on_the_install(site):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert run_python(example + PROVE_ORIGIN, site).endswith(f"imported from {site}\n")


def test_install_holds_the_sources_under_one_name_and_nothing_else(site):
    expected = {Path("hmrnn_core/py.typed")}
    for folder in ("hmrnn_core", "kernels", "bindings"):
        inside = Path() if folder == "hmrnn_core" else Path("hmrnn_core")
        expected |= {inside / path.relative_to(ROOT) for path in (ROOT / folder).rglob("*.py")}
    expected |= {"hmrnn_core" / path.relative_to(ROOT) for path in ROOT.glob("bindings/c/*.[ch]")}
    installed = {
        path.relative_to(site)
        for path in site.rglob("*")
        if path.is_file() and path.parent.name != "__pycache__" and ".dist-info" not in str(path)
    }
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
    assert required == {"narwhals", "numba", "numpy", "torch", "tqdm"}


def test_importing_the_core_leaves_torch_alone(site):
    assert run_python("import sys, hmrnn_core; print('torch' in sys.modules)", site) == "False\n"
