"""Viterbi's way back. It finds each best predecessor again, so no pointers are stored."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Namespace, Value, inline
from hmrnn_core.kernels.job import EXIT, Group, Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import N_TALLIES, NEXT_STATE, Work


def backtrace_pass(spec: Spec, kit: Kit, chain: Namespace, _: Namespace) -> Any:
    """The function that writes the best path through the window in `work.history`.

    Of equally good states it takes the first.
    """
    m, layout, linked = kit.m, kit.layout, spec.linked
    varies = spec.chain != "shared"

    @inline
    def shift_into(job: Job, work: Work, group: Group, t: int, state: Value) -> Value:
        """What the moves into `state` share. It could swamp the history that they are added to.

        A shared chain's tables are shifted already.
        """
        peak = m.real(-np.inf)
        for j in range(layout.cells(job)):
            peak = m.maximum(chain.move_to(job, work, group, t, state, j), peak)
        return layout.shift_for(peak)

    @inline
    def backtrace(job: Job, work: Work, group: Group, start: int, stop: int, _: int) -> None:
        n_rows = layout.rows(group)
        for t in range(stop - 1, start - 1, -1):
            for row in range(n_rows):
                first = ((t - start + 1) * n_rows + row) * layout.pitch(job)
                length = layout.length(job, group, row)
                following = layout.index(m.load(work.tallies, row * N_TALLIES + NEXT_STATE))
                best, state = m.real(-np.inf), m.real(0.0)
                if varies:
                    shift = shift_into(job, work, group, t + 1, following)
                for j in range(layout.cells(job)):
                    onward = chain.move_to(job, work, group, t + 1, following, j)
                    if varies:
                        onward = onward - shift
                    if t + 1 >= group.shortest:
                        last = m.real(0.0)
                        if linked:
                            leave = layout.link_at(job, group, row, EXIT)
                            last = layout.read(job, job.links, leave, j, length == t + 1, 0.0)
                        onward = m.where(length > t + 1, onward, last)
                    score = m.load(work.history, first + j) + onward
                    state = m.where(score > best, layout.state_of(j), state)
                    best = m.maximum(score, best)
                state = -layout.peak(m.where(best == layout.peak(best), -state, -np.inf))
                m.store(work.tallies, row * N_TALLIES + NEXT_STATE, state)
                layout.post(job.results, layout.step(job, group, row, t), length > t, state)

    return backtrace
