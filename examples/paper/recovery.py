"""Section 4.1: recover two-state models from single sequences, by gradient and by Baum-Welch."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from hmmlearn.hmm import CategoricalHMM
from numpy.typing import NDArray
from torch import Tensor

import hmrnn_core as hmrnn
from examples.paper.timing import fastest
from hmrnn_core.bindings import torch as hmrnn_torch

Array = NDArray[Any]

# The diagonals of the transition matrix, then of the emission matrix.
GRID = tuple(product((0.95, 0.67), repeat=4))
SETTLED = 1e-4  # the paper's rule: a run ends once no probability moves by more than this
MOST_UPDATES = 20_000


class Design(NamedTuple):
    """A model is a (5, 2) stack of rows: initial, transition (two) and emission (two)."""

    truth: Array  # (sequences, 5, 2)
    observations: Array  # (sequences, steps)
    starts: Array  # (sequences, starts, 5, 2)


class Result(NamedTuple):
    """One method's best run on each sequence, and the cost of all its runs."""

    models: Array  # (sequences, 5, 2)
    log_likelihood: Array  # (sequences,)
    updates: Array  # (runs,)
    seconds: float


def parts(rows: Array | Tensor) -> tuple[Any, Any, Any]:
    """The initial, transition and emission parts of stacked rows."""
    return rows[..., 0, :], rows[..., 1:3, :], rows[..., 3:, :]


def simulate(
    grid: Sequence[Sequence[float]] = GRID, n_starts: int = 10, n_steps: int = 200, seed: int = 0
) -> Design:
    """Two sequences from each model, one from each first state, and uniformly random starts."""
    rng = np.random.default_rng(seed)
    truth = np.array(
        [
            [first, (a, 1 - a), (1 - b, b), (c, 1 - c), (1 - d, d)]
            for a, b, c, d in grid
            for first in ((1, 0), (0, 1))
        ]
    )
    drawn = [hmrnn.HMM(*parts(rows)).sample(n_steps, seed=rng).observations[0] for rows in truth]
    return Design(truth, np.array(drawn), rng.dirichlet((1, 1), (len(truth), n_starts, 5)))


def _score(logs: Tensor, data: hmrnn.Sequences) -> Tensor:
    """The log-likelihood of sequence n under model n."""
    initial, transition, emission = parts(logs)
    return hmrnn_torch.log_likelihood(initial, transition[:, None], emission, data)


def _until_settled(
    update: Callable[[Tensor, Tensor, hmrnn.Sequences], Tensor], starts: Array, observations: Array
) -> tuple[Array, Array]:
    """Apply `update(models, their indices, their data)` to the batch, dropping runs that settle."""
    models = torch.tensor(starts)
    updates = np.zeros(len(starts), int)
    active = torch.arange(len(starts))
    data = hmrnn.Sequences(observations)
    for _ in range(MOST_UPDATES):
        before = models[active]
        models[active] = after = update(before, active, data)
        updates[active.numpy()] += 1
        moving = (after - before).abs().amax((1, 2)) > SETTLED
        if not moving.any():
            break
        if not moving.all():
            active = active[moving]
            data = hmrnn.Sequences(observations[active.numpy()])
    return models.numpy(), updates


def adam(
    starts: Array,
    observations: Array,
    lr: float = 0.5,
    betas: tuple[float, float] = (0.8, 0.9),
    decay: float = 0.97,
) -> tuple[Array, Array]:
    """One HMRNN for each sequence. Adam works entry by entry, so the runs are independent."""
    logits = torch.tensor(starts).log().requires_grad_()
    optimizer = torch.optim.Adam([logits], lr=lr, betas=betas, fused=True)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, decay)

    def update(_: Tensor, active: Tensor, data: hmrnn.Sequences) -> Tensor:
        optimizer.zero_grad()
        (-_score(logits[active].log_softmax(-1), data).sum()).backward()
        optimizer.step()
        schedule.step()
        return logits.detach()[active].softmax(-1)

    return _until_settled(update, starts, observations)


def untuned_adam(starts: Array, observations: Array) -> tuple[Array, Array]:
    """torch's default betas and a constant rate, so that no schedule brings the runs to rest."""
    return adam(starts, observations, lr=0.1, betas=(0.9, 0.999), decay=1)


def baum_welch(starts: Array, observations: Array) -> tuple[Array, Array]:
    """Baum-Welch on the same batch: the gradient by the log-parameters is the expected counts."""

    def update(models: Tensor, _: Tensor, data: hmrnn.Sequences) -> Tensor:
        logs = models.log().requires_grad_()
        (counts,) = torch.autograd.grad(_score(logs, data).sum(), logs)
        totals = counts.sum(-1, keepdim=True)
        return (counts / totals).where(totals > 0, models)

    return _until_settled(update, starts, observations)


def hmmlearn(starts: Array, observations: Array) -> tuple[Array, Array]:
    """hmmlearn's Baum-Welch, one fit after another, until the log-likelihood gains under 1e-5."""
    models = []
    updates = []
    for start, sequence in zip(starts, observations, strict=True):
        model = CategoricalHMM(
            2, n_features=2, n_iter=MOST_UPDATES, tol=1e-5, init_params="", implementation="scaling"
        )
        model.startprob_, model.transmat_, model.emissionprob_ = parts(start.copy())
        model.fit(sequence[:, None])
        models.append(np.vstack([model.startprob_, model.transmat_, model.emissionprob_]))
        updates.append(model.monitor_.iter)
    return np.array(models), np.array(updates)


def run(method: Callable[[Array, Array], tuple[Array, Array]], design: Design) -> Result:
    """Train from every start, and keep each sequence's most likely model."""
    n_sequences, n_starts = design.starts.shape[:2]
    starts = design.starts.reshape(-1, 5, 2)
    observations = design.observations.repeat(n_starts, axis=0)
    (models, updates), seconds = fastest(lambda: method(starts, observations))
    scores = _score(torch.tensor(models).log(), hmrnn.Sequences(observations)).numpy()
    best = scores.reshape(n_sequences, n_starts).argmax(1) + n_starts * np.arange(n_sequences)
    return Result(models[best], scores[best], updates, seconds)
