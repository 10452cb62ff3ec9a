"""Confidence intervals of a fit over a process group."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import fits
from tests.support.fits import TRUTH

ROWS = fits.sample(n_sequences=30)[0]
SHARDS = ROWS[:7], ROWS[7:]


def fit_with_intervals(data, level):
    fit = hmm.distributed.fit(data, start=TRUTH)
    fit.standard_errors().intervals(level)
    return fit


def limits_of(fit, level=0.95, **options):
    return fits.flat(fit.standard_errors().intervals(level, **options).values())


def test_ranks_must_ask_for_the_same_level(ranks):
    for outcome in ranks.outcomes(fit_with_intervals, SHARDS, (0.9, 0.95)):
        assert isinstance(outcome, ValueError)
        assert "level differs" in str(outcome)


@pytest.mark.parametrize("shards", [SHARDS, ([], ROWS)], ids=["uneven", "empty"])
def test_ranks_get_the_limits_of_one_process_and_copies_keep_them(ranks, shards):
    first, second = ranks.run(fit_with_intervals, shards, (0.95, 0.95))
    np.testing.assert_array_equal(limits_of(first), limits_of(second))
    alone = hmrnn.fit(ROWS, start=TRUTH)
    np.testing.assert_allclose(limits_of(first), limits_of(alone), atol=1e-4, equal_nan=False)
    np.testing.assert_allclose(limits_of(first, 0.1, profile=()), limits_of(alone, 0.1, profile=()))
    with pytest.raises(RuntimeError, match="a copy of a distributed fit"):
        limits_of(first, 0.9)
