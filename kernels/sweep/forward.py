"""The recurrence: the paper's equations 2 to 5, rescaled at every step.

`reference.forward_pass` is the same loop in plain NumPy. Here a step's scale is kept `pending`,
and is applied after the next step's product, so that neither waits for the other.
"""

from collections.abc import Callable

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.jit import Number, Value, inline
from hmrnn_core.kernels.sweep.error_bounds import Rescaling
from hmrnn_core.kernels.sweep.ops import Ops, Step, Window
from hmrnn_core.kernels.sweep.parts import Parts
from hmrnn_core.kernels.sweep.workspace import Workspace

Loop = Callable[[KernelArgs, Workspace, Group, Window], None]


def forward_loop(ops: Ops, parts: Parts) -> Loop:
    """The function that advances `work.filtered` over a window of steps."""
    variant, simd, semiring, layout, tiles = ops
    chain, source, history, likelihood, error_bound, outputs, boundaries, _ = parts
    # In max-plus, a huge log that was left pending would swallow the next transitions.
    rescales_at_once = variant.semiring == "max_plus"

    @inline
    def forward(args: KernelArgs, work: Workspace, group: Group, window: Window) -> None:
        floors = error_bound.find_floors(args)
        for row in range(layout.count_rows(group)):
            semiring.store(work.pending, row, semiring.one())
        for t in range(window.start, window.stop):
            chain_shift = predict(args, work, group, window, t)  # equation 2
            for row in range(layout.count_rows(group)):
                step = tiles.locate(args, group, row, t, window.start)
                shift = source.observe(args, work, step)
                source.prefetch_next(args, step)
                total = masked_block(args, work, step, shift, floors.floor)  # equations 3 and 4
                rescaling = rescale(args, work, step, total)
                history.keep_step(args, work, step, rescaling.scale)
                if window.first_time:
                    likelihood.add_step(args, work, step, rescaling, shift, chain_shift)  # 5
                    error_bound.check_forward(args, work, step, rescaling, shift, floors)
                    boundaries.reach(args, work, step)
                    outputs.write_filtered(args, work, step)
        for row in range(layout.count_rows(group)):
            apply_pending(args, work, row)

    @inline
    def predict(args: KernelArgs, work: Workspace, group: Group, window: Window, t: int) -> Value:
        """Equation 2: h1 is `initial` at step 0, and afterwards h3 @ transition.

        Returns the log of what those parameters were divided by.
        """
        shift = simd.real(0)
        if t > 0 or args.chunked:
            shift = chain.load(args, work, group, t)
            n_living = layout.count_living(args, group, t)
            chain.predict(args, work, n_living, work.filtered, work.predicted)
            for row in range(n_living, layout.count_rows(group)):
                tiles.clear_row(args, work.predicted, row * args.pitch)
            if window.first_time:
                error_bound.predict(args, work, n_living)
        if t == 0:
            shift = chain.start(args, work, group, shift)
        return shift

    @inline
    def masked_block(
        args: KernelArgs, work: Workspace, step: Step, shift: Value, floor: Value
    ) -> Number:
        """Equations 3 and 4: h3 = h1 * emitted. Returns the sum of h3.

        The paper's ReLU keeps the observed symbol's units and zeroes the others, and its sum over
        the symbols then leaves this product: see `reference.paper_block`.
        """
        pending = semiring.load(work.pending, step.row)
        total = semiring.zero()
        for j in range(args.n_vectors):
            unscaled = semiring.load(work.predicted, step.first + j)
            h1 = semiring.mul(unscaled, pending)
            emitted = source.emitted(args, work, step, shift, j)
            h3 = semiring.tidy(semiring.mul(h1, emitted))
            history.keep_state(args, work, step, j, h1, emitted, h3)
            h3 = semiring.floor_state(h3, h1, emitted, unscaled, floor)
            semiring.store(work.filtered, step.first + j, h3)
            total = semiring.add(total, h3) if j else h3
        return layout.sum_states(total)

    @inline
    def rescale(args: KernelArgs, work: Workspace, step: Step, total: Number) -> Rescaling:
        earlier = semiring.load(work.pending, step.row)
        scale, log_scale = semiring.rescale(total)
        semiring.store(work.pending, step.row, scale)
        if rescales_at_once:
            apply_pending(args, work, step.row)
        return Rescaling(total, scale, log_scale, earlier)

    @inline
    def apply_pending(args: KernelArgs, work: Workspace, row: int) -> None:
        scale = semiring.load(work.pending, row)
        for j in range(args.n_vectors):
            at = row * args.pitch + j
            semiring.store(work.filtered, at, semiring.mul(semiring.load(work.filtered, at), scale))
        semiring.store(work.pending, row, semiring.one())

    return forward
