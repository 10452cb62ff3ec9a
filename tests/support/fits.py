"""What the tests of fitting share: small data, and the oracle's view of a fit."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract, oracles

METHODS = ("baum-welch", "gradient", "auto")
every_method = pytest.mark.parametrize("method", METHODS)

START = hmrnn.HMM(*cases.SMALL)
ROWS = [cases.symbols(row) for row in ("0x9 1 0x5 1x12 0 1x6", "1x8 0 1x4 -1 0x11", "0x7 1 0 0")]
# A model whose estimates from `sample` are well inside their ranges.
TRUTH = hmrnn.HMM((0.6, 0.4), ((0.85, 0.15), (0.2, 0.8)), ((0.7, 0.2, 0.1), (0.1, 0.25, 0.65)))


def sample(n_steps=12, n_sequences=60, model=TRUTH):
    """Lists of the observations and of the states."""
    drawn = model.sample([n_steps] * n_sequences, seed=0)
    return drawn.observations, drawn.states


def flat(parts):
    parts = agreement.parameters_of(parts) if hasattr(parts, "emission") else parts
    return np.concatenate([np.ravel(part) for part in parts])


def assert_parameters(model, expected):
    contract.assert_posterior(flat(model), flat(expected), model.dtype, "parameters")


def assert_same_fit(actual, expected, n_steps=1000):
    contract.assert_log_likelihood(actual.history, expected.history, n_steps)
    assert_parameters(actual.model, expected.model)


class Oracle:
    """A fit's objective on sequences of symbols or masks. `prior` is as `pseudocounts` by part."""

    def __init__(self, sequences, weights=None, known=None, prior=(0, 0, 0)):
        self.sequences = sequences
        self.prior = prior
        self.weights = np.ones(len(sequences)) if weights is None else np.asarray(weights, float)
        self.known = known or [np.full(len(each), -1) for each in sequences]
        self.n_steps = self.weights @ [len(each) for each in sequences]

    def _infer(self, parameters):
        *chain, emission = map(oracles.log, parameters)
        found = []
        for sequence, known in zip(self.sequences, self.known, strict=True):
            allowed = (known[:, None] == np.arange(len(emission))) | (known[:, None] < 0)
            density = oracles.symbol_log_density(emission, sequence) + oracles.log(allowed)
            found.append(oracles.log_space(*chain, density))
        return found

    def log_likelihood(self, parameters):
        scores = np.array([each.log_likelihood for each in self._infer(parameters)])
        return self.weights[self.weights > 0] @ scores[self.weights > 0]

    def log_prior(self, parameters):
        pairs = zip(self.prior, parameters, strict=True)
        return sum((counts * np.log(np.where(p > 0, p, 1))).sum() for counts, p in pairs)

    def counts(self, parameters):
        """With the pseudo-counts: the objective's gradient in the logs of the parameters."""
        found = self._infer(parameters)
        emission = oracles.log(parameters[2])
        counts = (
            *oracles.chain_counts(found, self.weights),
            oracles.emission_counts(emission, self.sequences, found, self.weights),
        )
        return [(c + a) * (p > 0) for c, a, p in zip(counts, self.prior, parameters, strict=True)]

    def update(self, parameters, frozen=()):
        """The textbook one."""
        updated = []
        for name, p, c in zip(
            agreement.PARAMETERS, parameters, self.counts(parameters), strict=True
        ):
            totals = c.sum(-1, keepdims=True) * (name not in frozen)
            updated.append(np.divide(c, totals, out=np.array(p, float), where=totals > 0))
        return updated

    def assert_scores(self, fit):
        exact = self.log_likelihood(agreement.parameters_of(fit.model))
        contract.assert_log_likelihood(fit.log_likelihood, exact, self.n_steps)

    def assert_at_top(self, fit, frozen=()):
        """The fit is where an update leaves it. It must have been run with a `tol` of 1e-10."""
        assert fit.converged
        self.assert_scores(fit)
        updated = self.update(agreement.parameters_of(fit.model), frozen)
        np.testing.assert_allclose(flat(updated), flat(fit.model), rtol=0, atol=1e-5)


def assert_errors(fit, oracle):
    """Against central differences of the oracle's gradient, with the other entries held."""
    errors = fit.standard_errors()
    parameters = agreement.parameters_of(fit.model)
    p = flat(parameters)
    ends = np.cumsum([part.size for part in parameters])[:-1]
    estimated = flat(errors.status.values()) == "estimated"
    k, c = fit.model.emission.shape
    rows = np.repeat(np.arange(2 * k + 1), [k] * (k + 1) + [c] * k)
    moves = []
    for row in np.unique(rows[estimated]):
        last, *others = np.flatnonzero(estimated & (rows == row))
        moves += [np.eye(p.size)[i] - np.eye(p.size)[last] for i in others]
    moves = np.array(moves)

    def gradient(at):
        parts = [x.reshape(y.shape) for x, y in zip(np.split(at, ends), parameters, strict=True)]
        return moves[:, estimated] @ (flat(oracle.counts(parts))[estimated] / at[estimated])

    step = 1e-4 * p[estimated].min()
    hessian = [(gradient(p + step * d) - gradient(p - step * d)) / (2 * step) for d in moves]
    variances = (moves.T @ np.linalg.inv(-np.array(hessian)) @ moves).diagonal()
    np.testing.assert_allclose(flat(errors)[estimated], np.sqrt(variances[estimated]), rtol=1e-5)
