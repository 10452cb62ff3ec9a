"""The caller's arrays of logs and results, which may be float32 under float64 arithmetic."""

from typing import Protocol, cast

import numpy as np

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Function, Number, Pointer, Value, View, inline, namespace
from hmrnn_core.kernels.sweep.conditions import Branches, has_float32_io
from hmrnn_core.kernels.sweep.ops import Ops
from hmrnn_core.kernels.sweep.workspace import Workspace


class Io(Protocol):
    # As the layout's, for arrays of either precision.

    def read_row(
        self, args: KernelArgs, pointer: Pointer, at: Value, active: Value, fill: Value, row: View
    ) -> None: ...

    def write_row(
        self, args: KernelArgs, pointer: Pointer, at: Value, active: Value, row: View
    ) -> None: ...

    def prefetch_row(self, args: KernelArgs, pointer: Pointer, at: Value, line: int) -> None: ...

    def gather(self, args: KernelArgs, pointer: Pointer, index: Value) -> Value:
        """One element for each lane."""

    # From logs to numbers.

    def stage_logs(
        self,
        args: KernelArgs,
        work: Workspace,
        logs: Pointer,
        tangents: Pointer,
        at: Value,
        active: Value,
    ) -> None:
        """Read a row of logs into `work.staged`, and their tangents if the sweep has any."""

    def find_peak(self, args: KernelArgs, work: Workspace) -> Value:
        """The largest staged log in each lane, or +inf if any is NaN."""

    def shift_for(self, peak: Value) -> Value:
        """What to subtract from logs with that `peak`."""

    def staged_number(self, work: Workspace, shift: Value, j: int) -> Number:
        """Vector j of the staged logs, less `shift`, as a number."""


def caller_io(ops: Ops, branches: Branches) -> Io:
    variant, simd, semiring, layout, _ = ops
    real = np.dtype(variant.dtype).type
    ZERO = real(0)
    INF = real(np.inf)
    NEG_INF = real(-np.inf)
    has_tangents = variant.tangent

    def in_either_precision(function: Function) -> Function:
        """`function` takes the `KernelArgs` and then a pointer."""

        @inline
        def in_float32(*arguments: Value) -> object:
            narrowed = arguments[0], simd.as_float32(arguments[1])
            return function(*(narrowed + arguments[2:]))

        if variant.dtype == "float32":
            return function
        return branches.choose(has_float32_io, cast(Function, in_float32), function)

    read_row = in_either_precision(layout.read_row)

    @inline
    def gather(_: KernelArgs, pointer: Pointer, index: Value) -> Value:
        return simd.real(simd.gather(pointer, index, 0))

    @inline
    def stage_logs(
        args: KernelArgs,
        work: Workspace,
        logs: Pointer,
        tangents: Pointer,
        at: Value,
        active: Value,
    ) -> None:
        read_row(args, logs, at, active, NEG_INF, work.staged)
        if has_tangents:
            read_row(args, tangents, at, active, ZERO, work.staged_tangents)

    @inline
    def find_peak(args: KernelArgs, work: Workspace) -> Value:
        peak = simd.real(NEG_INF)
        for j in range(args.n_vectors):
            peak = simd.maximum(simd.minimum(simd.load(work.staged, j), INF), peak)
        return peak

    @inline
    def shift_for(peak: Value) -> Value:
        peak = layout.max_values(peak)
        return simd.where(peak > NEG_INF, peak, ZERO)

    @inline
    def staged_number(work: Workspace, shift: Value, j: int) -> Number:
        number = semiring.from_log(simd.load(work.staged, j), shift)
        if has_tangents:
            number = semiring.with_slope(number, simd.load(work.staged_tangents, j))
        return number

    return namespace(
        Io,
        *(stage_logs, find_peak, shift_for, staged_number),
        read_row=read_row,
        write_row=in_either_precision(layout.write_row),
        prefetch_row=in_either_precision(layout.prefetch_row),
        gather=in_either_precision(gather),
    )
