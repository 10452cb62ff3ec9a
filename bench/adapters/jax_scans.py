"""The scaled forward recursion in JAX with `value_and_grad`: step by step, and as a parallel scan.

Neither differentiates its scales: they cancel, so the last state's sum carries the whole gradient.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bench.adapters.interface import (
    FEW,
    Answer,
    Pass,
    UnsuitedError,
    limit_pair_arrays,
    require_transitions,
)
from bench.adapters.jitted import jitted_pass
from bench.workloads import Problem

UNROLL = 8
MAX_STEPS_IN_A_ROW = 100_000  # each launches several kernels of some microseconds
MAX_DEVICE_BYTES = 30e9

# From the first step's (N, K) joint, the transition matrix and the later (T - 1, N, K) densities:
# the last step's scaled joint, and the logs of the scales.
Scan = Callable[[Array, Array, Array], tuple[Array, Array]]


def prepare_sequential(problem: Problem, device: str) -> Pass:
    n_steps = problem.observations.shape[1]
    if n_steps > MAX_STEPS_IN_A_ROW:
        raise UnsuitedError(f"would launch kernels for {n_steps:,} steps in a row")
    return _prepare(_sequential, problem, device)


def prepare_associative(problem: Problem, device: str) -> Pass:
    limit_pair_arrays(problem, copies=6, most_bytes=MAX_DEVICE_BYTES)
    return _prepare(_associative, problem, device)


def _prepare(scan: Scan, problem: Problem, device: str) -> Pass:
    require_transitions(problem)
    jax.config.update("jax_platforms", device)  # an error, where JAX would fall back to the CPU
    jax.config.update("jax_default_matmul_precision", "highest")

    def score(logs: tuple[Array, ...], symbols: Array) -> Array:
        initial, transition, emission = map(jnp.exp, logs)
        first = _look_up(emission, symbols[0])
        rest = _look_up(emission, symbols[1:])
        last, log_scales = scan(initial * first, transition, rest)
        return jnp.log(last.sum(-1)).sum() + log_scales.sum()

    def value_and_counts(*arrays: Array) -> Answer:
        total, counts = jax.value_and_grad(score)(tuple(map(jnp.log, arrays[:3])), arrays[3])
        return total, counts[0], counts[1], counts[2]

    return jitted_pass(value_and_counts, problem._replace(observations=problem.observations.T))


def _look_up(emission: Array, symbols: Array) -> Array:
    n_symbols = emission.shape[1]
    if n_symbols > FEW:
        return emission.T[symbols]
    return jnp.where(symbols[..., None, None] == jnp.arange(n_symbols), emission, 0).sum(-1)


def _product(left: Array, right: Array) -> Array:
    if left.shape[-1] > FEW:
        return left @ right
    return (left[..., None] * right[..., None, :, :]).sum(-2)


def _sequential(joint: Array, transition: Array, densities: Array) -> tuple[Array, Array]:
    def step(joint: Array, density: Array) -> tuple[Array, Array]:
        scale = lax.stop_gradient(joint.sum(-1, keepdims=True))
        return _product(joint / scale, transition) * density, scale

    last, scales = lax.scan(step, joint, densities, unroll=UNROLL)
    return last, jnp.log(scales)


def _associative(joint: Array, transition: Array, densities: Array) -> tuple[Array, Array]:
    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        matrix = _product(left[0], right[0])
        scale = lax.stop_gradient(matrix.sum((-2, -1), keepdims=True))
        return matrix / scale, left[1] + right[1] + jnp.log(scale)

    steps = transition * densities[:, :, None, :]
    matrices, log_scales = lax.associative_scan(join, (steps, jnp.zeros_like(steps[..., :1, :1])))
    return _product(joint[:, None, :], matrices[-1]), log_scales[-1]
