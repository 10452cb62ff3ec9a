"""The hand-derived gradient of the log-likelihood, which is also Baum-Welch's E-step.

With `message` the derivative of the log-likelihood by `filtered`, a step back is

    posterior[t] = filtered[t] * message[t]            the gradient for log(emitted[t])
    pulled[t] = message[t] * scale[t] * emitted[t]     back through equations 3 and 4
    message[t - 1] = transition @ pulled[t]            back through equation 2

and the gradient for log(transition) is transition * (the sum of filtered[t - 1] x pulled[t]).
A loss on the filter's states adds its own derivatives to `message` and `pulled` at each step.
"""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Namespace, Value, View, inline
from hmrnn_core.kernels.job import EXIT, Group, Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import LEAK, N_TALLIES, WEIGHT, Work, keeps_emissions

# In float32, a product can round away many small terms one way and not the other. The posteriors
# then stop summing to 1. They may drift so far, which is checked at every so many steps.
MOST_DRIFT = 2.5e-4
STEPS_PER_CHECK = 8


def backward_pass(spec: Spec, kit: Kit, chain: Namespace, source: Namespace) -> Any:
    """The function that takes `work.message` back over the window that is in `work.history`."""
    m, numbers, layout = kit
    keeps, linked, counts = keeps_emissions(spec), spec.linked, spec.counts
    certifies, fed = spec.arithmetic == "scaled", spec.call == "filter_gradient"
    reports = spec.call == "smooth" or (counts and spec.source == "density")
    signed = fed or spec.tangent
    real = np.dtype(spec.dtype).type
    span, nought = spec.shape.span, real(0)
    may_drift = spec.dtype == "float32" and spec.call in ("counts", "smooth", "pairs")
    unity, most_drift, always = real(1), real(MOST_DRIFT), real(np.inf)

    @inline
    def check_drift(job: Job, work: Work, row: int, now: int) -> None:
        """Fail a sequence whose posterior has drifted. One without a message has none."""
        total = m.real(nought)
        for j in range(layout.cells(job)):
            message = numbers.size(numbers.load(work.message, row * layout.pitch(job) + j))
            total = m.fma(numbers.size(numbers.load(work.history, now + j)), message, total)
        total = layout.total(total)
        drifted = (total > nought) & (m.absolute(total - unity) > most_drift)
        at = row * N_TALLIES + LEAK
        m.store(
            work.tallies, at, m.load(work.tallies, at) + m.where(drifted, m.real(always), nought)
        )

    @inline
    def begin(job: Job, work: Work, group: Group, row: int, ending: Value) -> None:
        """Start the message of the sequences whose last step this is. Until now it was 0."""
        for j in range(layout.cells(job)):
            at, last = row * layout.pitch(job) + j, numbers.load(work.closing, row)
            if linked:
                leave = layout.link_at(job, group, row, EXIT)
                last = last * layout.read(job, job.links, leave, j, ending, nought)
            if fed:
                last = numbers.mul(last, numbers.lift(m.load(work.tallies, WEIGHT)))
            last = numbers.select(ending, last, numbers.load(work.message, at))
            numbers.store(work.message, at, last)

    @inline
    def feed(job: Job, work: Work, target: View, states: tuple[View, int], given: Any) -> None:
        """Add to `target` a loss's derivative by a row of `states`, given that by it normalised."""
        (view, first), (derivatives, at, active) = states, given
        counted = active & (numbers.size(numbers.load(work.closing, 0)) > nought)
        share, mean = numbers.reciprocal(layout.row_sum(job, view, first)), m.real(nought)
        for j in range(layout.cells(job)):
            derivative = layout.read(job, derivatives, at, j, active, nought)
            m.store(work.posterior, j, derivative)
            state = numbers.plain(numbers.mul(numbers.load(view, first + j), share))
            mean = m.fma(derivative, state, mean)
        mean = layout.total(mean)
        for j in range(layout.cells(job)):
            term = numbers.lift(m.where(counted, m.load(work.posterior, j) - mean, nought))
            numbers.store(target, j, numbers.fma(term, share, numbers.load(target, j)))

    @inline
    def backward(job: Job, work: Work, group: Group, start: int, stop: int, totals: int) -> None:
        n_rows, n_cells, stride = layout.rows(group), layout.cells(job), layout.pitch(job)
        symbol_totals = totals + (1 + layout.states(job)) * n_cells * span
        for t in range(stop - 1, start - 1, -1):
            for row in range(n_rows):
                first, past = row * stride, (t - start) * n_rows + row
                now, length = (past + n_rows) * stride, layout.length(job, group, row)
                if t + 1 >= group.shortest:
                    begin(job, work, group, row, length == t + 1)
                if may_drift and t & (STEPS_PER_CHECK - 1) == 0:
                    check_drift(job, work, row, now)
                if reports:
                    at = layout.step(job, group, row, t) * layout.states(job)
                if fed:
                    given = job.by_filtered, at, length > t
                    feed(job, work, work.message, (work.history, now), given)
                if not keeps or not reports:
                    handle = source.observe(job, work, group, row, t)[0]
                source.foresee(job, group, row, max(t - 1, 0), symbol_totals if counts else -1)
                scale = numbers.load(work.scales, past)
                weight = numbers.lift(m.load(work.tallies, row * N_TALLIES + WEIGHT))
                weighed = m.real(nought)
                for j in range(n_cells):
                    message = numbers.load(work.message, first + j)
                    posterior = numbers.mul(numbers.load(work.history, now + j), message)
                    if keeps:
                        emitted = numbers.load(work.kept, past * stride + j)
                    else:
                        emitted = source.emitted(job, work, handle, j)
                    pulled = numbers.mul(message, numbers.mul(emitted, scale))
                    numbers.store(work.pulled, first + j, numbers.tidy(pulled))
                    if certifies:
                        size = numbers.size(message) if signed else message
                        weighed = weighed + size if j else size
                    if counts:
                        numbers.store(work.posterior, j, numbers.mul(posterior, weight))
                    if reports:
                        m.store(work.staged, j, numbers.plain(posterior))
                    elif counts:
                        m.store(work.staged, j, numbers.plain(numbers.load(work.posterior, j)))
                if reports:
                    layout.unstage(job, work, job.results, at, length > t)
                    layout.ask_for(job, job.results, at - 2 * layout.states(job), span)
                if certifies:
                    leak = m.load(work.tallies, row * N_TALLIES + LEAK)
                    leak = m.fma(weighed, numbers.size(scale), leak)
                    m.store(work.tallies, row * N_TALLIES + LEAK, leak)
                if fed:
                    given = job.by_predicted, at, length > t
                    feed(job, work, work.pulled, (work.forecasts, past * stride), given)
                if counts and not reports:
                    source.count(job, work, symbol_totals, handle)
                chain.note(job, work, group, row, t, start, weight)
            chain.retreat(job, work, group, t, start, stop, totals)

    return backward
