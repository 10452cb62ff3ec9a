"""Run the library on a case and hold each result to the log-space oracle."""

import functools

import numpy as np
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import cases, contract, oracles

PARAMETERS = ("initial", "transition", "emission")


def model_of(case, dtype=np.float64):
    return hmrnn.HMM(*cases.rounded(case, dtype).parameters, dtype=dtype)


def parameters_of(result):
    """The three arrays of a model, or of its expected counts."""
    return [getattr(result, name) for name in PARAMETERS]


def data_of(case, weights=None):
    if case.sequences[0].ndim == 1:
        return hmrnn.Sequences(case.sequences, weights=weights)
    masks = cases.pad(case.sequences, False)
    return hmrnn.Sequences.from_masks(masks, lengths=case.lengths, weights=weights)


@functools.lru_cache(maxsize=64)
def exact(case, dtype=np.float64):
    """The oracle's answers for `model_of(case, dtype)`."""
    return oracles.Batch(*map(oracles.log, cases.rounded(case, dtype).parameters), case.sequences)


def _check_scores(actual, expected, lengths, dtype):
    assert actual.dtype == dtype
    contract.assert_log_likelihood(actual, expected, lengths, dtype)


def _check_rows(actual, expected, dtype, what):
    """Compare per-step results, given as a list or padded with zeros."""
    if not isinstance(actual, list):
        for row, wanted in zip(actual, expected, strict=True):
            assert not row[len(wanted) :].any(), f"{what}: the padding is not zero"
        actual = [row[: len(wanted)] for row, wanted in zip(actual, expected, strict=True)]
    for n, (row, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert row.dtype == dtype
        contract.assert_posterior(row, wanted, dtype, f"{what} of sequence {n}")


def _check_parameter_counts(actual, expected, parameters, dtype):
    for name, counts, wanted, parameter in zip(
        PARAMETERS[: len(parameters)], actual, expected, parameters, strict=True
    ):
        assert counts.dtype == dtype
        contract.assert_counts(counts, wanted, dtype, name)
        contract.assert_zeros_kept(counts, parameter == 0, name)


def check_log_likelihood(case, dtype=np.float64):
    actual = model_of(case, dtype).log_likelihood(data_of(case))
    _check_scores(actual, exact(case, dtype).log_likelihood, case.lengths, dtype)


def check_counts(case, dtype=np.float64, weights=None):
    counts = model_of(case, dtype).expected_counts(data_of(case, weights))
    expected = exact(case, dtype)
    _check_scores(counts.log_likelihood, expected.log_likelihood, case.lengths, dtype)
    _check_parameter_counts(parameters_of(counts), expected.counts(weights), case.parameters, dtype)


def check_filter(case, dtype=np.float64):
    result = model_of(case, dtype).filter(data_of(case))
    expected = exact(case, dtype)
    _check_scores(result.log_likelihood, expected.log_likelihood, case.lengths, dtype)
    _check_rows(result.predicted, expected.each("predicted"), dtype, "predicted")
    _check_rows(result.filtered, expected.each("filtered"), dtype, "filtered")


def check_smooth(case, dtype=np.float64):
    smoothed = model_of(case, dtype).smooth(data_of(case))
    _check_rows(smoothed, exact(case, dtype).each("smoothed"), dtype, "smoothed")


def check_smooth_pairs(case, dtype=np.float64):
    pairs = model_of(case, dtype).smooth_pairs(data_of(case))
    _check_rows(pairs, exact(case, dtype).each("pairs"), dtype, "pairs")
    for row in pairs:
        contract.assert_zeros_kept(row.sum(0), case.transition == 0, "pairs")


def check_viterbi(case, dtype=np.float64):
    """Paths can tie, so a path is right when it scores as well as the best."""
    result = model_of(case, dtype).viterbi(data_of(case))
    expected = exact(case, dtype)
    best = expected.each("best_log_probability")
    _check_scores(result.log_probability, best, case.lengths, dtype)
    scores = []
    for states, density in zip(result.path, expected.log_densities, strict=True):
        assert (states[: len(density)] >= 0).all()
        assert (states[len(density) :] == -1).all()
        scores.append(oracles.score_paths(*expected.chain, density, states[: len(density)]))
    contract.assert_log_likelihood(scores, best, case.lengths, dtype)


def log_tensors(parameters, dtype=np.float64):
    """Leaf tensors of logarithms, which hold in float32 what a probability cannot."""
    return [torch.tensor(oracles.log(p).astype(dtype), requires_grad=True) for p in parameters]


def to_numpy(tensors):
    return [tensor.detach().numpy() for tensor in tensors]


def _backpropagate(scores, inputs):
    """Gradients under a random upstream gradient of both signs, and that upstream gradient."""
    upstream = torch.tensor(np.random.default_rng(1).normal(0.5, 1, len(scores))).to(scores.dtype)
    return to_numpy(torch.autograd.grad(scores, inputs, upstream)), upstream.double().numpy()


def check_torch(case, dtype=np.float64):
    """The parameters need not be normalised, nor the sequences possible."""
    inputs = log_tensors(case.parameters, dtype)
    expected = oracles.Batch(*to_numpy(inputs), case.sequences)
    scores = hmm.log_likelihood(*inputs, data_of(case))
    _check_scores(scores.detach().numpy(), expected.log_likelihood, case.lengths, dtype)
    gradients, upstream = _backpropagate(scores, inputs)
    _check_parameter_counts(gradients, expected.counts(upstream), case.parameters, dtype)


def check_torch_densities(case, dtype=np.float64):
    """The padding holds NaN, which must reach neither a score nor a gradient."""
    probabilities = (case.initial, case.transition)
    chain = log_tensors(probabilities, dtype)
    rows = [row.astype(dtype) for row in case.log_densities]
    lengths = [len(row) for row in rows]
    expected = [oracles.log_space(*to_numpy(chain), row) for row in rows]

    log_density = torch.tensor(cases.pad(rows, np.nan), requires_grad=True)
    scores = hmm.log_likelihood(*chain, log_density=log_density, lengths=torch.tensor(lengths))
    wanted = [each.log_likelihood for each in expected]
    _check_scores(scores.detach().numpy(), wanted, lengths, dtype)

    (*gradients, density_gradient), upstream = _backpropagate(scores, [*chain, log_density])
    counts = oracles.chain_counts(expected, upstream)
    _check_parameter_counts(gradients, counts, probabilities, dtype)
    smoothed = upstream[:, None, None] * cases.pad([each.smoothed for each in expected], 0)
    contract.assert_counts(density_gradient, smoothed, dtype, "log_density")
    unused = ~np.isfinite(log_density.detach().numpy())
    contract.assert_zeros_kept(density_gradient, unused, "log_density")


# Every call that takes symbols or masks, by name.
CHECKS = {
    "log_likelihood": check_log_likelihood,
    "expected_counts": check_counts,
    "filter": check_filter,
    "smooth": check_smooth,
    "smooth_pairs": check_smooth_pairs,
    "viterbi": check_viterbi,
    "torch": check_torch,
}
POSTERIOR_CALLS = ("expected_counts", "filter", "smooth", "smooth_pairs", "viterbi")
NUMPY_CALLS = ("log_likelihood", *POSTERIOR_CALLS)
