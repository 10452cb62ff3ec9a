"""Section 4.2: three models of disease progression, on simulated cohorts and on real patients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import hmrnn_core as hmrnn
from examples.frames import padded, pbcseq
from examples.paper.published import PATIENTS_BY_VISITS, Column
from examples.paper.timing import fastest
from examples.training import minimise
from hmrnn_core.bindings import torch as hmrnn_torch

PAPER_TOLERANCE = 1e-5  # a change of 0.001% in the log-likelihood
TIGHT_TOLERANCE = 1e-12
# The paper prints neither its covariates' effects nor its head. These are this project's choices.
EFFECTS = (0.3, 0.5, 1.0, -1.0)  # on the log-odds of starting in any state but the first
HEAD = (-3.0, 4.0)  # intercept and slope


class Cohort(NamedTuple):
    data: hmrnn.Sequences
    covariates: Tensor
    outcomes: Tensor


def _column(net: hmrnn_torch.AugmentedHMRNN, cohort: Cohort, with_head: bool) -> Column:
    """`net`, with its initial probabilities averaged over the patients."""
    with torch.no_grad():
        initial, transition, emission = (p.exp() for p in net.log_parameters(cohort.covariates))
        observation, head = (-term.sum().item() for term in net(*cohort))
    return Column(
        initial.mean(0), transition, emission, observation, 0, head if with_head else None
    )


def simulate(table: Column, seed: int = 0) -> tuple[Cohort, Column]:
    """A cohort of the paper's size from one of its augmented models, and that model's fit to it."""
    rng = np.random.default_rng(seed)
    lengths = np.repeat(*np.transpose(list(PATIENTS_BY_VISITS.items())))
    covariates = torch.tensor(rng.normal(size=(len(lengths), len(EFFECTS))))
    covariates[:, 0] = covariates[:, 0].sign()
    model = hmrnn.HMM(*table[:3], normalize=True)
    truth = hmrnn_torch.AugmentedHMRNN.from_hmm(model, len(EFFECTS)).requires_grad_(False)
    truth.covariate_weight[1:] = torch.tensor(EFFECTS)
    truth.head_intercept.fill_(HEAD[0])
    truth.head_slope.fill_(HEAD[1])
    for _ in range(50):  # move the intercepts until the cohort's mean is the table's
        initial = truth.log_parameters(covariates)[0].exp()
        shift = torch.tensor(model.initial) / initial.mean(0)
        truth.chain.initial_logits.add_(shift.nan_to_num(1).log())
    drawn = [
        hmrnn.HMM(first.numpy(), model.transition, model.emission).sample(5, seed=rng).observations
        for first in initial
    ]
    data = hmrnn.Sequences(np.vstack(drawn), lengths)
    chance = truth.predict(data, covariates)
    cohort = Cohort(data, covariates, torch.tensor(rng.random(chance.shape)) < chance)
    return cohort, _column(truth, cohort, with_head=True)


def liver_patients() -> Cohort:
    """pbcseq: bilirubin class, three baseline covariates, and ascites as the second outcome."""
    values, lengths = padded(pbcseq(), ["obs", "ascites", "age10", "female", "albumin0"])
    data = hmrnn.Sequences(values[..., 0].numpy(), lengths.numpy())
    return Cohort(data, values[:, 0, 2:], values[..., 1])


def _start(cohort: Cohort) -> hmrnn.HMM:
    """States that persist, each mostly showing its own symbol."""
    k = cohort.data.n_symbols
    return hmrnn.HMM(np.ones(k), 1 + 7 * np.eye(k), 1 + 7 * np.eye(k), normalize=True)


def _plain_column(model: hmrnn.HMM, cohort: Cohort) -> Column:
    total = float(model.log_likelihood(cohort.data).sum())
    return Column(model.initial, model.transition, model.emission, total, 0)


def baum_welch(cohort: Cohort, tolerance: float) -> Column:
    start = _start(cohort)
    least_gain = -tolerance * _plain_column(start, cohort).log_likelihood
    fit = hmrnn.fit(cohort.data, start=start, method="baum-welch", tol=least_gain, max_iter=10**5)
    return _plain_column(fit.model, cohort)


def network(cohort: Cohort, tolerance: float) -> Column:
    net = hmrnn_torch.HMRNN.from_hmm(_start(cohort))
    minimise(lambda: net(cohort.data).sum(), net.parameters(), tolerance)
    return _plain_column(net.to_hmm(), cohort)


def augmented(cohort: Cohort, tolerance: float, with_head: bool = True) -> Column:
    net = hmrnn_torch.AugmentedHMRNN.from_hmm(_start(cohort), cohort.covariates.shape[1])
    inputs = cohort if with_head else cohort[:2]
    minimise(lambda: net(*inputs).total.sum(), net.parameters(), tolerance)
    return _column(net, cohort, with_head)


def covariates_only(cohort: Cohort, tolerance: float) -> Column:
    return augmented(cohort, tolerance, with_head=False)


def timed(fit: Callable[[Cohort, float], Column], cohort: Cohort, tolerance: float) -> Column:
    column, seconds = fastest(lambda: fit(cohort, tolerance))
    return column._replace(seconds=seconds)
