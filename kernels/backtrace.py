"""Viterbi's way back. It finds each best predecessor again, so no pointers are stored."""

from typing import Any

import numpy as np

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.jit import Namespace, inline
from hmrnn_core.kernels.job import Group, Job, Spec
from hmrnn_core.kernels.workspace import N_TALLIES, NEXT_STATE, Work


def backtrace_pass(_: Spec, parts: Namespace) -> Any:
    """The function that writes the best path through the window in `work.history`.

    Of equally good states it takes the first.
    """
    m, layout, pitch = parts.m, parts.layout, parts.pitch

    @inline
    def backtrace(job: Job, work: Work, group: Group, start: int, stop: int, _: int) -> None:
        k, n_rows, n_cells = layout.states(job), layout.rows(group), layout.cells(job)
        moves = tables.backward_at(k, n_cells)
        for t in range(stop - 1, start - 1, -1):
            for row in range(n_rows):
                first = ((t - start + 1) * n_rows + row) * pitch(job.n_cells)
                length = layout.each(job.lengths, group.first, row)
                following = layout.index(m.load(work.tallies, row * N_TALLIES + NEXT_STATE))
                best, state = m.real(-np.inf), m.real(0.0)
                for j in range(n_cells):
                    move = m.where(
                        length > t + 1, layout.look_up(job, following, moves + j * k), 0.0
                    )
                    score = m.load(work.history, first + j) + move
                    state = m.where(score > best, layout.state_of(j), state)
                    best = m.maximum(score, best)
                state = -layout.peak(m.where(best == layout.peak(best), -state, -np.inf))
                m.store(work.tallies, row * N_TALLIES + NEXT_STATE, state)
                at = layout.each(job.origins, group.first, row) + t
                layout.post(job.results, at, length > t, state)

    return backtrace
