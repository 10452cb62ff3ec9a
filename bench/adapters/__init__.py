"""One adapter for each way to compute a pass. Listing them imports none of their libraries."""

from collections.abc import Callable
from importlib import import_module
from typing import Literal, NamedTuple

from bench.adapters.interface import Run, UnsuitedError


class Adapter(NamedTuple):
    name: str
    role: Literal["ours", "peer", "reference"]  # only a peer counts towards the ratio
    module: str
    distributions: tuple[str, ...]  # whose versions are recorded
    function: str = "prepare"
    weighted: bool = False  # its answer has `workloads.upstream_weights`

    def load(self) -> Callable[..., Run]:
        """Import the function that does the untimed set-up and returns the pass to time."""
        try:
            module = import_module(f"{__name__}.{self.module}")
        except ModuleNotFoundError as error:
            raise UnsuitedError(f"{error.name} is not installed") from error
        return getattr(module, self.function)


NUMPY = Adapter("hmrnn", "ours", "hmrnn_numpy", ("hmrnn", "numba"))
TORCH = Adapter("hmrnn-torch", "ours", "hmrnn_torch", ("hmrnn", "numba", "torch"))
TORCH_TENSOR = TORCH._replace(name="hmrnn-torch-tensor", function="prepare_minibatches")
TORCH_WEIGHTED = TORCH._replace(
    name="hmrnn-torch-weighted", function="prepare_weighted", weighted=True
)
OURS = (NUMPY, TORCH, TORCH_TENSOR, TORCH_WEIGHTED)
OTHERS = {
    adapter.name: adapter
    for adapter in (
        Adapter("hmmlearn", "peer", "hmmlearn", ("hmmlearn",)),
        Adapter("dynamax-estep", "peer", "dynamax", ("dynamax", "jax"), "prepare_e_step"),
        Adapter("dynamax-grad", "peer", "dynamax", ("dynamax", "jax"), "prepare_gradient"),
        Adapter("pomegranate", "peer", "pomegranate", ("pomegranate", "torch")),
        Adapter("pyro", "peer", "pyro", ("pyro-ppl", "torch")),
        Adapter("torch-loop", "peer", "torch_loop", ("torch",)),
        Adapter("numba-loop", "reference", "numba_loop", ("numba",)),
    )
}
