"""The hand-derived gradient of the log-likelihood, which is also Baum-Welch's E-step.

`reference.backward_pass` is the same loop in plain NumPy. With `backward` the derivative of the
log-likelihood by `filtered`, a step back is

    posterior[t] = filtered[t] * backward[t]                  the gradient by log(emitted[t])
    predicted_grad[t] = backward[t] * emitted[t] * scale[t]   back through equations 3 and 4
    backward[t - 1] = transition @ predicted_grad[t]          back through equation 2

The gradient by log(transition) is transition * (the sum of filtered[t - 1] x predicted_grad[t]).
"""

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.sweep.forward import Loop
from hmrnn_core.kernels.sweep.ops import Ops, Step, Window
from hmrnn_core.kernels.sweep.parts import Parts
from hmrnn_core.kernels.sweep.workspace import Workspace


def backward_loop(ops: Ops, parts: Parts) -> Loop:
    """The function that takes `work.backward` back over the window that is in `work.history`."""
    _, _, semiring, layout, tiles = ops
    chain, source, history, _, error_bound, outputs, boundaries, filter_vjp = parts

    @inline
    def backward(args: KernelArgs, work: Workspace, group: Group, window: Window) -> None:
        for t in range(window.stop - 1, window.start - 1, -1):
            has_transition = t > 0 or args.chunked != 0
            if has_transition:
                chain.load(args, work, group, t)
            for row in range(layout.count_rows(group)):
                step = tiles.locate(args, group, row, t, window.start)
                if t + 1 >= group.shortest:
                    output_gradient(args, work, step)  # equation 5
                filter_vjp.add_to_backward(args, work, step)
                source.prefetch_previous(args, work, step)
                block_gradient(args, work, step)  # equations 3 and 4
                error_bound.check_backward(args, work, step)
                filter_vjp.add_to_predicted_grad(args, work, step)
                outputs.write_smoothed(args, work, step)
                source.accumulate_counts(args, work, step)
                chain.accumulate_counts(args, work, step, window)
            if has_transition:
                chain.backward_step(args, work, group, window, t)  # equation 2

    @inline
    def output_gradient(args: KernelArgs, work: Workspace, step: Step) -> None:
        """The gradient of equation 5 is 1 / the sum of the last h3, which is in `work.closing`.

        It starts `backward` for the sequences whose last step this is. Until now that was 0.
        """
        for j in range(args.n_vectors):
            semiring.store(work.spare, j, semiring.load(work.closing, step.row))
        boundaries.weigh_by_exit(args, work, step)
        filter_vjp.weigh_likelihood(args, work, step)
        ending = step.length == step.t + 1
        for j in range(args.n_vectors):
            at = step.first + j
            last = semiring.load(work.spare, j)
            so_far = semiring.load(work.backward, at)
            semiring.store(work.backward, at, semiring.select(ending, last, so_far))

    @inline
    def block_gradient(args: KernelArgs, work: Workspace, step: Step) -> None:
        """The gradient of equations 3 and 4, h3 = h1 * emitted: by log(emitted), and by h1."""
        shift = history.recall_emissions(args, work, step)
        scale = semiring.load(work.scales, step.past)
        for j in range(args.n_vectors):
            backward = semiring.load(work.backward, step.first + j)
            filtered = semiring.load(work.history, step.in_history + j)
            emitted = history.emitted(args, work, step, shift, j)
            posterior = semiring.mul(filtered, backward)
            predicted_grad = semiring.mul(backward, semiring.mul(emitted, scale))
            semiring.store(work.posterior, j, posterior)
            semiring.store(work.predicted_grad, step.first + j, semiring.tidy(predicted_grad))

    return backward
