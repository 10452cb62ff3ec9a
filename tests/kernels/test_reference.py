"""The plain NumPy twin of the sweep says what the paper says, and what the kernels compute."""

import numpy as np
import pytest

from hmrnn_core.kernels import reference
from tests.support import agreement, cases, contract, oracles

sizes = pytest.mark.parametrize(("n_states", "n_steps"), [(1, 4), (2, 1), (3, 6), (4, 5)])
kinds = pytest.mark.parametrize("kind", ["mixing", "zeros", "left_to_right"])


def sweep(case):
    """The emissions, history and gradient of a case's only sequence."""
    (symbols,) = case.sequences
    emitted = np.where(symbols[:, None] < 0, 1, case.emission.T[symbols])
    history = reference.forward_pass(case.initial, case.transition, emitted)
    return emitted, history, reference.backward_pass(case.transition, emitted, history)


@pytest.mark.parametrize("symbol", range(5))
def test_the_papers_block_multiplies_by_the_observed_symbols_column(symbol):
    rng = np.random.default_rng(symbol)
    h1 = rng.dirichlet(np.ones(3))
    emission = rng.dirichlet(np.ones(5), 3)
    h3 = reference.paper_block(h1, emission, np.eye(5)[symbol])
    # Adding 1 and taking it away again rounds once, at the size of 1.
    np.testing.assert_allclose(h3, h1 * emission[:, symbol], rtol=0, atol=np.finfo(float).eps)


@sizes
@kinds
def test_both_loops_agree_with_a_sum_over_all_paths(kind, n_states, n_steps):
    case = cases.random_case(kind, n_states, lengths=[n_steps])
    emitted, history, gradient = sweep(case)
    expected = oracles.enumerate_paths(*map(oracles.log, (case.initial, case.transition, emitted)))
    contract.assert_log_likelihood(history.log_likelihood, expected.log_likelihood, n_steps)
    contract.assert_posterior(history.filtered, expected.filtered)
    contract.assert_posterior(gradient.emitted, expected.smoothed)
    contract.assert_counts(gradient.initial, expected.smoothed[0])
    contract.assert_counts(gradient.transition, expected.pairs.sum(0))


@pytest.mark.parametrize("n_states", [2, 5, 19])
@kinds
def test_both_loops_agree_with_the_library(kind, n_states):
    case = cases.random_case(kind, n_states, lengths=[80])
    _, history, gradient = sweep(case)
    model = agreement.model_of(case)
    counts = model.expected_counts(case.sequences)
    contract.assert_log_likelihood(counts.log_likelihood, [history.log_likelihood], 80)
    contract.assert_counts(counts.initial, gradient.initial)
    contract.assert_counts(counts.transition, gradient.transition)
    contract.assert_posterior(model.filter(case.sequences).filtered[0], history.filtered)
    contract.assert_posterior(model.smooth(case.sequences)[0], gradient.emitted)
