"""Programs in C, C++ and R, on a libhmrnn built in a clean venv that has no torch."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import cases
from tests.support.processes import HANG_SECONDS, ROOT

needs_compiler = pytest.mark.skipif(
    not (sys.platform == "linux" and shutil.which("cc") and find_spec("cffi")),
    reason="needs Linux, a C compiler and cffi",
)
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs Rscript on the PATH")
pytestmark = [needs_compiler, pytest.mark.slow]

DISTRIBUTIONS = ("cffi", "llvmlite", "narwhals", "numba", "numpy", "pycparser", "tqdm")
UNAVAILABLE = 4

# No venv is on this PATH, and the host's own settings for Python must be ignored.
BARE = {key: value for key, value in os.environ.items() if key.startswith(("NUMBA_", "HMRNN_"))}
BARE |= {"PATH": os.defpath, "LANG": "C.UTF-8"}
HOST = BARE | {"PYTHONHOME": "/nowhere", "PYTHONWARNINGS": "error"}


def run(*command, env=HOST, cwd=None, status=0):
    done = subprocess.run(
        command, env=env, cwd=cwd, capture_output=True, text=True, timeout=HANG_SECONDS
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert not (done.stdout if status else done.stderr)
    return done.stderr if status else done.stdout


class Install:
    """A venv of links to the packages, so that the checkout's compiled kernels are found."""

    def __init__(self, folder):
        self.venv = folder / 'a "vénv"'
        self.built = folder / "built"
        venv.create(self.venv, symlinks=True)
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": self.venv}))
        for distribution in map(metadata.distribution, DISTRIBUTIONS):
            for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                (self.site / name).symlink_to(distribution.locate_file(name))
        (self.site / "hmrnn_core").symlink_to(ROOT / "hmrnn_core")
        command = self.venv / "bin/python", "-m", "hmrnn_core.bindings.c", self.built
        run(*command, env=BARE | {"PATH": os.environ["PATH"]}, cwd=folder)
        self.library = self.built / "libhmrnn.so"

    def compile(self, source, *options, compiler="cc"):
        program = self.built / f"{Path(source).stem}-{compiler}"
        strict = "-Wall", "-Wextra", "-Werror", f"-I{self.built}"
        run(compiler, *strict, ROOT / source, *options, "-o", program, env=os.environ)
        return program

    def example(self, compiler="cc", standard="c99"):
        linking = f"-L{self.built}", f"-Wl,-rpath,{self.built}", "-lhmrnn"
        options = f"-std={standard}", "-pedantic", *linking
        return self.compile("examples/c/example.c", *options, compiler=compiler)


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    return Install(tmp_path_factory.mktemp("c"))


def numpy_numbers(first_state=0):
    """What the examples print, in order."""
    model = hmrnn.HMM([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
    data = hmrnn.Sequences([[0, 0, 1, 2, 2], [0, -1, 2, 1, 2, 2, 0], [1]], weights=[1, 2, 1])
    fit = hmrnn.fit(data, start=model, method="baum-welch", max_iter=5, tol=0)
    results = (
        model.log_likelihood(data),
        model.expected_counts(data).transition,
        model.smooth(data)[1][1],
        np.concatenate(model.viterbi(data).path) + first_state,
        fit.model.emission,
        fit.log_likelihood,
    )
    return np.concatenate([np.ravel(result) for result in results])


@pytest.mark.parametrize(("compiler", "standard"), [("cc", "c99"), ("c++", "c++11")])
def test_example_gives_numpys_numbers(install, compiler, standard):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    expected = numpy_numbers()
    printed = re.sub(r".*:", "", run(install.example(compiler, standard)))
    np.testing.assert_allclose(np.array(printed.split(), float), expected, rtol=1e-11)


@pytest.mark.parametrize("order", ["threads-first", "main-first"])
def test_threads_and_a_fork_give_numpys_bits_and_leave_the_host_alone(install, order):
    symbols = (np.arange(2_000 * 200) % 7 % 2).reshape(2_000, 200).astype(np.int32)
    expected = hmrnn.HMM(*cases.SMALL).log_likelihood(symbols)[-1]
    host = install.compile("tests/bindings/c/host.c", "-D_GNU_SOURCE", "-pthread", "-ldl", "-lm")
    scores = run(host, install.library, order).split()
    assert list(map(float.fromhex, scores)) == [expected] * 3


def test_warning_during_start_up_reaches_the_caller(install):
    # The example prints the warnings that it is given; Python would add a file and a line.
    environment = HOST | {"NUMBA_DEBUG_CACHE": "maybe"}
    done = subprocess.run([install.example()], env=environment, capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stderr.startswith("Environment variable 'NUMBA_DEBUG_CACHE' is defined")


def test_damaged_environment_is_a_status(tmp_path):
    install = Install(tmp_path)
    example = install.example()

    # The base Python must not stand in for the venv.
    (install.site / "_cffi_backend.py").write_text("raise ImportError('cffi is broken')")
    for backend in install.site.glob("_cffi_backend.*.so"):
        backend.unlink()
    assert "cannot load hmrnn: cffi is broken" in run(example, status=UNAVAILABLE)

    package = install.site / "hmrnn_core"
    package.unlink()
    assert "No module named 'hmrnn_core'" in run(example, status=UNAVAILABLE)

    shutil.copytree(ROOT / "bindings/c", package / "bindings/c")
    with (package / "bindings/c/hmrnn.h").open("a") as header:
        header.write("\n")
    assert "the package has changed" in run(example, status=UNAVAILABLE)

    shutil.rmtree(install.venv)
    assert "bin/python is gone; build libhmrnn again" in run(example, status=UNAVAILABLE)

    compiled = install.library.read_bytes()
    install.library.write_bytes(compiled.replace(b"/libpython3", b"/libpythonX"))
    assert "libpythonX" in run(example, status=UNAVAILABLE)


def test_python_host_imports_no_torch_and_survives_a_call_after_shutdown(install):
    code = f"""
import ctypes, sys
library = ctypes.PyDLL({str(install.library)!r})  # calls with the GIL held
print(library.hmrnn_data_free(None), "torch" in sys.modules)
ctypes.CDLL(None).__cxa_atexit(library.hmrnn_data_free, None, None)
"""
    assert run(sys.executable, "-c", code, env=os.environ, cwd=ROOT) == "0 False\n"


def test_failed_build_says_so_and_leaves_nothing(tmp_path):
    command = sys.executable, "-m", "hmrnn_core.bindings.c", tmp_path
    said = run(*command, env=os.environ | {"CC": "no-such-compiler"}, cwd=ROOT, status=1)
    assert re.fullmatch(r"libhmrnn was not built: .*no-such-compiler.*\n", said)
    assert list(tmp_path.iterdir()) == []


def run_r(install, *arguments):
    return run("Rscript", *arguments, install.built, env=os.environ, cwd=ROOT)


@needs_r
def test_r_example_gives_numpys_numbers(install):
    expected = numpy_numbers(first_state=1)
    printed = re.findall(r"(?<!\S)-?[\d.]+", run_r(install, "examples/r/example.R"))
    np.testing.assert_allclose(np.array(printed, float), expected, rtol=1e-8)


@needs_r
def test_r_takes_data_as_r_users_have_it(install):
    assert run_r(install, "tests/bindings/c/inputs.R") == "all passed\n"
