"""What is timed on a GPU: the workloads, and who runs them."""

from dataclasses import replace
from typing import NamedTuple

from bench.adapters import Adapter
from bench.workloads import Workload

DTYPE = "float32"
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("batch", 8, 16, 4096, 600, goal=10),
        Workload("cohort", 5, 5, 4_000_000, 8, goal=5),
        Workload("long", 4, 4, 1, 10_000_000, goal=5),
        Workload("wide", 64, 256, 1024, 500, goal=5),
        Workload("huge", 256, 1024, 512, 200, goal=2),
    )
}
GOAL_SECONDS = {"batch": 0.5e-3}

_OURS = ("numba", "numba-cuda", "torch")
_JAX = ("jax",)
EAGER = Adapter("hmrnn-eager", "ours", "torch_device", _OURS, "hmrnn_eager")
GRAPH = Adapter("hmrnn-graph", "ours", "torch_device", _OURS, "hmrnn_graph")
JAX_PEERS = (
    Adapter("jax-scan", "peer", "jax_scans", _JAX, "prepare_sequential"),
    Adapter("jax-associative", "peer", "jax_scans", _JAX, "prepare_associative"),
)
TORCH_PEERS = (
    Adapter("loop-eager", "peer", "torch_device", ("torch",), "loop_eager"),
    Adapter("loop-compiled", "peer", "torch_device", ("torch",), "loop_compiled"),
    Adapter("loop-graph", "peer", "torch_device", ("torch",), "loop_graph"),
)
PEERS = {adapter.name: adapter for adapter in (*JAX_PEERS, *TORCH_PEERS)}


class Wave(NamedTuple):
    """Adapters that compile side by side, and whose arrays fit on the GPU together."""

    adapters: tuple[Adapter, ...]
    share: float  # the most that it may take of the time then left


WAVES = (Wave((EAGER, GRAPH), 0.45), Wave(JAX_PEERS, 0.6), Wave(TORCH_PEERS, 1.0))


def shrunken(workload: Workload) -> Workload:
    """The same model on a little data, for a rehearsal."""
    return replace(
        workload, n_sequences=min(workload.n_sequences, 3), n_steps=min(workload.n_steps, 10)
    )
