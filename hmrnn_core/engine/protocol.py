"""The one interface to the sweep, on any device."""

from typing import NamedTuple, ParamSpec, Protocol

from hmrnn_core.data.batch import Batch
from hmrnn_core.engine.inputs import Cotangent, DeviceArray, Inputs, Tangent
from hmrnn_core.kernels.config import Call as Call
from hmrnn_core.kernels.cpu.tasks import TaskKernel
from hmrnn_core.results import Array

Arguments = ParamSpec("Arguments")


class Counts(NamedTuple):
    """The gradient by the logs of the inputs, in their shapes.

    The counts of what sequences share are weighted and summed, in float64. Those of what belongs
    to one sequence are not weighted: an indexed chain's `initial`, exclusive matrices, and
    densities. So a caller can weigh them afterwards.
    """

    initial: DeviceArray
    transition: DeviceArray
    emission: DeviceArray


class Outputs(NamedTuple):
    """Per-step arrays have their steps along one axis, padded with 0 (paths with -1)."""

    # By sequence, in float64. NaN only if a log is NaN or +inf, or so huge that the answer is lost
    # in rounding: see `kernels.semirings.extended.DEEPEST_FALL` and `kernels.sweep.likelihood`.
    scores: DeviceArray
    finite: bool  # whether every score is known to be finite
    counts: Counts
    steps: DeviceArray = None  # the call's states, pairs or path
    predicted: DeviceArray = None


NO_COUNTS = Counts(None, None, None)


class Device(Protocol):
    """An engine's memory and queue."""

    team_size: int  # the tasks of `for_each` that should share a row of states

    def for_each(
        self,
        kernel: TaskKernel[Arguments],
        n_tasks: int,
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> None:
        """Run a kernel once for each task."""

    # Arrays.

    def asarray(self, array: object) -> DeviceArray:
        """A NumPy array or a tensor as this engine's kind of array, C-contiguous."""

    def to_numpy(self, array: DeviceArray) -> Array: ...

    def empty(self, shape: tuple[int, ...], dtype: str) -> DeviceArray: ...

    def full(self, shape: tuple[int, ...], value: float, dtype: str) -> DeviceArray: ...

    # Queued work.

    @property
    def is_synchronous(self) -> bool:
        """Whether values can be read without waiting for a queue."""

    @property
    def may_wait(self) -> bool:
        """Whether values can be read at all, which they cannot while a graph is captured."""

    def keep(self, owner: object) -> None:
        """Keep `owner` alive for as long as queued work may read its memory."""


class Engine(Device, Protocol):
    def run(
        self,
        call: Call,
        inputs: Inputs,
        batch: Batch,
        weights: DeviceArray = None,
        *,
        tangent: Tangent | None = None,
        cotangent: Cotangent | None = None,
        predicted: bool = False,
        chunks: bool = True,
    ) -> Outputs:
        """Sweep the batch: fast for every sequence, then exactly for those that need it.

        `weights` are by sequence. With a `tangent`, each result is replaced by its derivative
        along that. A `cotangent` goes with "filter_vjp". A filter also gives the `predicted` states
        if asked. Without `chunks`, no sequence is cut.
        """

    def reweigh(self, counts: Counts, inputs: Inputs, batch: Batch, weights: DeviceArray) -> Counts:
        """The summed counts under `weights`, given those without. The others are None in both.

        One weight stands for all the sequences.
        """
