"""The numerical contract's tolerances, as assertions. No test may use looser ones."""

import numpy as np

LOG_LIKELIHOOD_TOLERANCE = {np.dtype(np.float64): 1e-10, np.dtype(np.float32): 1e-5}
EPS_PER_STEP = 4
POSTERIOR_TOLERANCE = {np.dtype(np.float64): 1e-8, np.dtype(np.float32): 1e-3}


def _assert_within(actual, expected, allowed, what):
    actual = np.asarray(actual, np.float64)
    expected = np.asarray(expected, np.float64)
    assert actual.shape == expected.shape, f"{what}: shape {actual.shape}, not {expected.shape}"
    with np.errstate(invalid="ignore"):
        close = np.isfinite(expected) & (np.abs(actual - expected) <= allowed)
    wrong = ~(close | (actual == expected))
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{what}: {wrong.sum()} of {wrong.size} entries are off; at {first}, {actual[first]} "
            f"should be {expected[first]} within {np.broadcast_to(allowed, wrong.shape)[first]:.3g}"
        )


def assert_log_likelihood(actual, expected, lengths, dtype=np.float64):
    """Relative, plus 4 eps a step. Only -inf matches -inf."""
    allowed = LOG_LIKELIHOOD_TOLERANCE[np.dtype(dtype)] * np.abs(expected)
    allowed = allowed + EPS_PER_STEP * float(np.finfo(dtype).eps) * np.asarray(lengths)
    _assert_within(actual, expected, allowed, "log-likelihood")


def assert_posterior(actual, expected, dtype=np.float64, what="posterior"):
    """Absolute."""
    _assert_within(actual, expected, POSTERIOR_TOLERANCE[np.dtype(dtype)], what)


def assert_counts(actual, expected, dtype=np.float64, what="counts"):
    """Relative to the largest entry, for counts and for gradients."""
    largest = np.abs(np.asarray(expected)).max(initial=0)
    _assert_within(actual, expected, POSTERIOR_TOLERANCE[np.dtype(dtype)] * largest, what)


def assert_zeros_kept(actual, structural, what="counts"):
    """Exactly zero wherever `structural` is true."""
    assert not np.asarray(actual)[structural].any(), f"{what}: a structural zero is not zero"
