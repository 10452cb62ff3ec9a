"""dynamax under `jit` and `vmap`, two ways: its smoother, and the gradient of its filter."""

import jax
import jax.numpy as jnp
from dynamax.hidden_markov_model import hmm_filter, hmm_smoother
from jax import Array

from bench.adapters.interface import Answer, Pass, require_transitions
from bench.adapters.jitted import jitted_pass
from bench.workloads import Problem

OVER_SEQUENCES = (None, None, 0)


def prepare_e_step(problem: Problem) -> Pass:
    require_transitions(problem)
    return jitted_pass(_e_step, problem)


def prepare_gradient(problem: Problem) -> Pass:
    return jitted_pass(_gradient, problem)


def _e_step(initial: Array, transition: Array, emission: Array, symbols: Array) -> Answer:
    log_densities = jnp.log(emission).T[symbols]
    posterior = jax.vmap(hmm_smoother, OVER_SEQUENCES)(initial, transition, log_densities)
    emitted = jnp.zeros_like(emission.T).at[symbols].add(posterior.smoothed_probs)
    return (
        posterior.marginal_loglik.sum(),
        posterior.initial_probs.sum(axis=0),
        posterior.trans_probs.sum(axis=0),
        emitted.T,
    )


def _gradient(initial: Array, transition: Array, emission: Array, symbols: Array) -> Answer:
    def score(initial: Array, transition: Array, log_emission: Array) -> Array:
        posterior = jax.vmap(hmm_filter, OVER_SEQUENCES)(
            initial, transition, log_emission.T[symbols]
        )
        return posterior.marginal_loglik.sum()

    total, slopes = jax.value_and_grad(score, (0, 1, 2))(initial, transition, jnp.log(emission))
    return total, initial * slopes[0], transition * slopes[1], slopes[2]
