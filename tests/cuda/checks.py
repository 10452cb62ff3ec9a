"""Run the torch functions on the device under test, and hold each result to the oracle."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from hmrnn_core.bindings import torch as hmm
from tests.cuda.strategies import DEVICE
from tests.support import agreement, cases, contract, oracles


def _fetch(tensor):
    assert tensor.device.type == DEVICE.type
    return tensor.cpu()


def _there_and_back(function):
    def call(*arguments, **options):
        arguments, options = tree_map_only(
            torch.Tensor, lambda x: x.to(DEVICE), (arguments, options)
        )
        return tree_map_only(torch.Tensor, _fetch, function(*arguments, **options))

    return call


# The torch functions, taking and returning CPU tensors. Gradients follow the same way.
on_device = SimpleNamespace(
    **{
        name: _there_and_back(getattr(hmm, name))
        for name in ("log_likelihood", "filter", "smooth", "viterbi", "masked_block")
    }
)


def check_gradient(case, dtype):
    """The value, and the gradient under a random upstream gradient."""
    densities = isinstance(case, cases.DensityCase)
    with mock.patch.object(agreement, "hmm", on_device):
        (agreement.check_torch_densities if densities else agreement.check_torch)(case, dtype)


def prepare(case, dtype):
    """Leaf tensors of the case's log-parameters, and the oracle's answers for them."""
    inputs = agreement.log_tensors(case.parameters, dtype)
    return inputs, oracles.Batch(*agreement.to_numpy(inputs), case.sequences)


def assert_scores(actual, expected, case, dtype):
    agreement._check_scores(actual.numpy(force=True), expected, case.lengths, dtype)


def assert_gradients(actual, expected, case, dtype):
    actual = [gradient.numpy(force=True) for gradient in actual]
    agreement._check_parameter_counts(actual, expected, case.parameters, dtype)


def _assert_states(actual, expected, field, dtype):
    """An impossible sequence's rows are NaN."""
    for row, wanted, score in zip(
        actual, expected.each(field), expected.log_likelihood, strict=True
    ):
        row = row.numpy(force=True)[None]
        if score == -np.inf:
            assert np.isnan(row).all()
        else:
            agreement._check_rows(row, [wanted], dtype, field)


def check_value(case, dtype):
    inputs, expected = prepare(case, dtype)
    with torch.no_grad():
        scores = on_device.log_likelihood(*inputs, agreement.data_of(case))
    assert_scores(scores, expected.log_likelihood, case, dtype)


def check_summed_gradient(case, dtype):
    """The sum is taken on the device, so the counts of the forward pass serve."""
    inputs, expected = prepare(case, dtype)
    scores = hmm.log_likelihood(*(each.to(DEVICE) for each in inputs), agreement.data_of(case))
    assert_scores(scores, expected.log_likelihood, case, dtype)
    assert_gradients(torch.autograd.grad(scores.sum(), inputs), expected.counts(), case, dtype)


def check_filter(case, dtype):
    inputs, expected = prepare(case, dtype)
    result = on_device.filter(*inputs, agreement.data_of(case))
    assert_scores(result.log_likelihood, expected.log_likelihood, case, dtype)
    _assert_states(result.predicted, expected, "predicted", dtype)
    _assert_states(result.filtered, expected, "filtered", dtype)


def check_smooth(case, dtype):
    inputs, expected = prepare(case, dtype)
    _assert_states(on_device.smooth(*inputs, agreement.data_of(case)), expected, "smoothed", dtype)


def check_viterbi(case, dtype):
    """Paths can tie, so a path is right when it scores as well as the best."""
    inputs, expected = prepare(case, dtype)
    result = on_device.viterbi(*inputs, agreement.data_of(case))
    best = expected.each("best_log_probability")
    assert_scores(result.log_probability, best, case, dtype)
    for path, density, wanted in zip(result.path, expected.log_densities, best, strict=True):
        n_steps = len(density) if wanted > -np.inf else 0
        assert (path[:n_steps] >= 0).all()
        assert (path[n_steps:] == -1).all()
        if n_steps:
            score = oracles.score_paths(*expected.chain, density, path[:n_steps].numpy())
            contract.assert_log_likelihood([score], [wanted], [n_steps], dtype)


CHECKS = {
    "value": check_value,
    "summed_gradient": check_summed_gradient,
    "gradient": check_gradient,
    "filter": check_filter,
    "smooth": check_smooth,
    "viterbi": check_viterbi,
}
