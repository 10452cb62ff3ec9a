"""hmmlearn's own tests pass against our classes, with our kernels doing the work."""

import json
import os

import pytest

from tests.support.processes import run_python

pytest.importorskip("hmmlearn")

# In these, hmmlearn's recursions have nothing left to do. The other files call them directly, or
# through the variational classes.
ESTIMATOR_TESTS = (
    "test_categorical_hmm",
    "test_gaussian_hmm",
    "test_gmm_hmm_multisequence",
    "test_gmm_hmm_new",
    "test_multinomial_hmm",
    "test_poisson_hmm",
)


@pytest.mark.slow
def test_shipped_tests_pass_on_our_kernels(tmp_path):
    report = tmp_path / "ran.json"
    run_python(
        *("-m", "pytest", "--pyargs", "hmmlearn.tests", "-q", "--disable-warnings"),
        *("-c", os.devnull, "-p", "no:cacheprovider", "-p", "tests.support.hmmlearn_plugin"),
        HMMLEARN_SEED="0",
        KERNEL_REPORT=str(report),
        OMP_NUM_THREADS="1",  # the many small k-means only lose by threads
    )
    ran = json.loads(report.read_text())
    assert {name: set(ran[name]) for name in ESTIMATOR_TESTS} == {
        name: {"ours"} for name in ESTIMATOR_TESTS
    }
