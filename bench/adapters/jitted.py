"""What the JAX adapters share."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from bench.adapters.interface import Answer, Pass
from bench.workloads import Problem


def jitted_pass(function: Callable[..., Answer], problem: Problem) -> Pass:
    """`function` of the problem's arrays, under `jit`, waiting for its result."""
    jax.config.update("jax_enable_x64", bool(problem.initial.dtype == np.float64))
    arrays = [*map(jnp.asarray, problem.parameters), jnp.asarray(problem.observations, jnp.int32)]
    jitted = jax.jit(function)

    def run() -> Answer:
        answer = jitted(*arrays)
        answer[0].block_until_ready()  # the outputs of one computation are ready together
        return answer

    return run
