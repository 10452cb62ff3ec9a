"""What the command line can ask of a suite. `python -m bench --help` explains each field."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Options:
    """None or an empty tuple stands for the suite's own choice."""

    parts: tuple[str, ...] = ()
    seconds: float | None = None
    pairs: int = 3
    dtype: tuple[str, ...] = ("float64", "float32")
    workloads: tuple[str, ...] = ()
    shape: tuple[Workload, ...] = ()
    peers: tuple[str, ...] | None = None  # here an empty tuple means no peers
    calls: tuple[str, ...] = ()
    seed: int | None = None
    count: int = 16
    cases: tuple[int, ...] = ()
    most_cells: float | None = None
    chain: str = "dense"
    uneven: bool = False
    missing: bool = False
    reuse_peers: bool = False
    size: float = 1.0
    tries: int = 10
    data: str = ""
    simulations: int = 1000
    steps: int = 10_000_000
    backend: str = "inductor"
    python: str | None = None

    def seconds_or(self, usual: float) -> float:
        return usual if self.seconds is None else self.seconds

    def seed_or(self, usual: int) -> int:
        return usual if self.seed is None else self.seed

    def workloads_or(self, usual: Iterable[str] = WORKLOADS) -> list[Workload]:
        """Those of --workloads and --shape, or else the `usual` ones."""
        chosen = [*(WORKLOADS[name] for name in self.workloads), *self.shape]
        return chosen or [WORKLOADS[name] for name in usual]
