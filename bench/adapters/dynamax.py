"""dynamax under `jit` and `vmap`. A pass is its smoother, or the gradient of its filter."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import CategoricalHMM, hmm_filter, hmm_posterior_mode, hmm_smoother
from jax import Array

from bench.adapters.interface import Answer, Pass, Run, UnsuitedError, require_transitions
from bench.adapters.jitted import jitted_call, jitted_pass, use_dtype
from bench.workloads import Problem

OVER_SEQUENCES = (None, None, 0)
MAX_RANDOM_NUMBERS = 2e8  # more take many seconds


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


def _inference(problem: Problem, infer: Callable[..., Any], *fields: str) -> Run:
    """`infer` on each sequence. XLA drops the work that the result's `fields` do not need."""

    def run(
        initial: Array, transition: Array, log_columns: Array, symbols: Array
    ) -> tuple[Array, ...]:
        result = jax.vmap(infer, OVER_SEQUENCES)(initial, transition, log_columns[symbols])
        return tuple(getattr(result, field) for field in fields) or (result,)

    with np.errstate(divide="ignore"):
        return jitted_pass(run, problem._replace(emission=np.log(problem.emission.T)))


def prepare_likelihood(problem: Problem) -> Run:
    return _inference(problem, hmm_filter, "marginal_loglik")


def prepare_filter(problem: Problem) -> Run:
    return _inference(problem, hmm_filter, "filtered_probs")


def prepare_smooth(problem: Problem) -> Run:
    return _inference(problem, hmm_smoother, "smoothed_probs")


def prepare_viterbi(problem: Problem) -> Run:
    return _inference(problem, hmm_posterior_mode)


def prepare_sample(problem: Problem) -> Run:
    (n_sequences, n_steps) = problem.observations.shape
    (n_states, n_symbols) = problem.emission.shape
    if n_sequences * n_steps * n_symbols > MAX_RANDOM_NUMBERS:
        raise UnsuitedError(f"would draw {n_symbols:,} random numbers for each observation")
    use_dtype(problem)
    model = CategoricalHMM(n_states, 1, n_symbols)
    initial, transition, emission = map(jnp.asarray, problem.parameters)
    parameters, _ = model.initialize(
        initial_probs=initial, transition_matrix=transition, emission_probs=emission[:, None]
    )
    keys = jax.random.split(jax.random.PRNGKey(0), n_sequences)
    sample = jax.vmap(partial(model.sample, num_timesteps=n_steps), (None, 0))
    return jitted_call(lambda *arguments: sample(*arguments)[::-1], parameters, keys)
