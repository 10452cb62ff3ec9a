"""Emissions from the caller's log-densities, less each step's largest.

Their gradient is the posterior itself, which sweep/outputs.py writes.
"""

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Number, Value, inline, namespace, nothing
from hmrnn_core.kernels.sources.protocol import EmissionSource
from hmrnn_core.kernels.sweep.io import Io
from hmrnn_core.kernels.sweep.ops import Step
from hmrnn_core.kernels.sweep.workspace import Workspace


def densities(io: Io) -> EmissionSource:
    @inline
    def observe(args: KernelArgs, work: Workspace, step: Step) -> Value:
        at = step.position * args.n_states
        io.stage_logs(args, work, args.densities, args.densities_tangent, at, step.active)
        return io.shift_for(io.find_peak(args, work))

    @inline
    def emitted(_: KernelArgs, work: Workspace, __: Step, shift: Value, j: int) -> Number:
        return io.staged_number(work, shift, j)

    idle = ("start_task", "prefetch_next", "prefetch_previous", "accumulate_counts", "flush")
    return namespace(EmissionSource, observe, emitted, **dict.fromkeys(idle, nothing))
