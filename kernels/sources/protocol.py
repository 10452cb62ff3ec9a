"""What the sweep asks of a source of emissions."""

from typing import Protocol

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Number, Value
from hmrnn_core.kernels.sweep.ops import Step
from hmrnn_core.kernels.sweep.workspace import Workspace


class EmissionSource(Protocol):
    def start_task(self, args: KernelArgs, work: Workspace) -> None: ...

    def observe(self, args: KernelArgs, work: Workspace, step: Step) -> Value:
        """Make a step's factors ready, maybe in `work.staged`. Returns the log of their divisor."""

    def emitted(
        self, args: KernelArgs, work: Workspace, step: Step, shift: Value, j: int
    ) -> Number:
        """Vector j of the factors, which are at most 1. `shift` is what `observe` returned."""

    def prefetch_next(self, args: KernelArgs, step: Step) -> None:
        """Ask early for what the next step will need."""

    def prefetch_previous(self, args: KernelArgs, work: Workspace, step: Step) -> None:
        """The same on the way back."""

    def accumulate_counts(self, args: KernelArgs, work: Workspace, step: Step) -> None:
        """Add `work.posterior`, weighted, to the observed symbol's counts."""

    def flush(self, args: KernelArgs, work: Workspace) -> None:
        """Move the counts that are held back into the task's float64 totals."""
