"""What the sweep asks of a chain. A *shift* is the log of what parameters were divided by."""

from typing import Protocol

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.jit import Number, Value, View
from hmrnn_core.kernels.sweep.ops import Step, Window
from hmrnn_core.kernels.sweep.workspace import Workspace


class Chain(Protocol):
    def start_task(self, args: KernelArgs, work: Workspace) -> None: ...

    def start_group(self, args: KernelArgs, work: Workspace, group: Group) -> None: ...

    def load(self, args: KernelArgs, work: Workspace, group: Group, t: int) -> Value:
        """Make ready the transitions into step t, and return their shift."""

    # Forward.

    def start(self, args: KernelArgs, work: Workspace, group: Group, shift: Value) -> Value:
        """Equation 2 at step 0: set `predicted` to the initial distribution, and return its shift.

        A chunk that continues a sequence keeps its `predicted` and its `shift`.
        """

    def predict(
        self, args: KernelArgs, work: Workspace, n_rows: int, source: View, target: View
    ) -> None:
        """Equation 2: target = source @ transition."""

    def fixed_shift(self, args: KernelArgs, group: Group, row: int) -> Value:
        """The shifts of a whole segment that `start` and `load` have not returned, in float64."""

    # Backward.

    def transition(self, args: KernelArgs, work: Workspace, i: int, j: int) -> Number:
        """Vector j of the transitions from state i, without floors."""

    def accumulate_counts(
        self, args: KernelArgs, work: Workspace, step: Step, window: Window
    ) -> None:
        """Take what the counts need from a row's `predicted_grad` and `posterior`."""

    def backward_step(
        self, args: KernelArgs, work: Workspace, group: Group, window: Window, t: int
    ) -> None:
        """The gradient of equation 2: backward = transition @ predicted_grad, and the counts."""

    def flush(self, args: KernelArgs, work: Workspace) -> None:
        """Move the counts that have been summed so far into the task's float64 totals."""

    def finish_group(self, args: KernelArgs, work: Workspace, group: Group) -> None: ...

    # Viterbi.

    def stage_transitions_into(
        self, args: KernelArgs, work: Workspace, step: Step, state: Value
    ) -> None:
        """Put in `work.staged` the shifted logs of going from each state now to `state` next."""
