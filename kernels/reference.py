"""The HMRNN and its gradient in plain NumPy, for one sequence, in the names that the kernels use.

This is the whole algorithm. `sweep/forward.py` and `sweep/backward.py` are the same two loops, made
fast and guarded against underflow. docs/derivation.md has the proofs.
"""

from typing import NamedTuple

import numpy as np

from hmrnn_core.kernels.signatures import Array


class History(NamedTuple):
    """What the forward loop leaves for the backward one. The first axis is the step."""

    log_likelihood: float
    filtered: Array  # the paper's h3, rescaled to sum to 1: the usual alpha
    scales: Array  # what each step was rescaled by


class Gradient(NamedTuple):
    """The log-likelihood's derivatives by the logs of its inputs. They are the expected counts."""

    initial: Array
    transition: Array  # the usual xi, summed over the steps
    emitted: Array  # by step: the posterior, the usual gamma


def paper_block(h1: Array, emission: Array, mask: Array) -> Array:
    """Equations 3 and 4 as the paper has them. `mask` is 1 at the observed symbol, and else 0.

    The ReLU passes the observed symbol's units and zeroes the others. So the result is
    `h1 * emitted`, where `emitted` is that symbol's column of `emission`. The loops use that
    product, which needs no K x C array and does not round by adding and subtracting 1.
    """
    h2 = np.maximum(h1[:, None] * emission + mask - 1, 0)  # equation 3
    h3: Array = h2.sum(axis=1)  # equation 4
    return h3


def forward_pass(initial: Array, transition: Array, emitted: Array) -> History:
    """Equations 2 to 5. `emitted[t, k]` is the probability of step t's observation in state k."""
    filtered = np.empty(emitted.shape)
    scales = np.empty(len(emitted))
    for t in range(len(emitted)):
        h1 = initial if t == 0 else filtered[t - 1] @ transition  # equation 2
        h3 = h1 * emitted[t]  # equations 3 and 4: see `paper_block`
        scales[t] = 1 / h3.sum()
        filtered[t] = h3 * scales[t]
    log_likelihood = -np.log(scales).sum()  # equation 5, without its minus sign
    return History(float(log_likelihood), filtered, scales)


def backward_pass(transition: Array, emitted: Array, history: History) -> Gradient:
    """The chain rule through `forward_pass`, which is also the E-step of Baum-Welch."""
    posterior = np.empty(emitted.shape)
    pairs = np.zeros(transition.shape)
    backward = np.ones(len(transition))  # the derivative by `filtered[t]`: the usual beta
    for t in reversed(range(len(emitted))):
        # The gradient of equations 3 and 4: by log(emitted), and by h1.
        posterior[t] = history.filtered[t] * backward
        predicted_grad = backward * emitted[t] * history.scales[t]
        # The gradient of equation 2: by the transitions, and by the h3 before.
        if t > 0:
            pairs += np.outer(history.filtered[t - 1], predicted_grad)
            backward = transition @ predicted_grad
    return Gradient(initial=posterior[0], transition=transition * pairs, emitted=posterior)
