"""Time forward and backward of each use of the torch interface beside a scaled torch loop."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from bench.adapters.interface import Run, UnsuitedError
from bench.harness import answers
from bench.harness.options import Options
from bench.harness.outcomes import timed, untimed
from bench.harness.suite import Calls, Part, Suite, Table
from bench.report.figures import Cells, Figures, at_least
from bench.report.rows import Row
from bench.suites.embedding import cases
from bench.workloads import Workload

USUAL = Workload("", 4, 4, 256, 600)
LOOP = "torch-loop"
RESULTS = ("loss", "initial gradient", "transition gradient", "emission or density gradient")
# Over the loop, on the usual shape. For any other use, the loop only checks the answer.
GOALS = {
    "log-densities": 10,
    "per-sequence parameters": 10,
    "a loss on filter": 10,
    "a loss on smooth": 10,
    "per-step transitions": 5,
}

METHOD = """
    Forward and backward on the CPU, after checking the loss and every gradient against a scaled
    torch loop's. Per-sequence parameters read symbols; every other use reads log-densities.
    Per-step transitions differ by sequence too. The Hessian-vector product includes the gradient.
    """

Build = Callable[[Workload], cases.Case]


def uses(backend: str) -> dict[str, Build]:
    return {
        "log-densities": cases.log_densities,
        "per-sequence parameters": cases.per_sequence,
        "a loss on filter": cases.filter_loss,
        "a loss on smooth": cases.smooth_loss,
        "per-step transitions": cases.per_step,
        "Hessian-vector product": cases.hessian_vector,
        f"log-densities under torch.compile ({backend})": partial(cases.compiled, backend=backend),
    }


def _value_and_gradients(loss: cases.Loss, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    value = loss(*inputs)
    return value.detach(), *torch.autograd.grad(value, inputs)


def _both_calls(build: Build, size: Workload) -> tuple[Run, Run]:
    """Ours and the loop's."""
    if size.n_steps < 2:
        raise UnsuitedError("needs at least two steps")
    case = build(size)
    ours = partial(_value_and_gradients, case.ours, case.inputs)
    return ours, partial(_value_and_gradients, case.loop, case.inputs)


def measure(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(1.5)
    for size in options.shape or [USUAL]:
        for use, build in uses(options.backend).items():
            row = Row(case=str(size), call=use, dtype=cases.DTYPE)
            try:
                ours, loop = _both_calls(build, size)
                answers.check_parts(RESULTS, ours(), loop(), cases.DTYPE)
            except Exception as error:  # one use's failure must not cost the others
                yield row.timing(untimed(error))
                continue
            yield row.timing(timed(ours, seconds))
            if use in GOALS:
                yield row.by(LOOP).timing(timed(loop, seconds))


def _our_call(build: Build, size: Workload) -> Run:
    return _both_calls(build, size)[0]


def calls(options: Options) -> Calls:
    return {
        f"{use}, {size}": partial(_our_call, build, size)
        for size in options.shape or [USUAL]
        for use, build in uses(options.backend).items()
    }


def lines(case: Figures) -> Iterator[Cells]:
    goal = GOALS.get(case.call) if case.case == str(USUAL) else None
    yield case.side_by_side(LOOP) | {"Goal": at_least(case.ratio(LOOP), goal)}


SUITE = Suite(
    "embedding",
    "Each use inside a torch model",
    [Part("embedding", "Beside a torch loop", METHOD, measure, [Table(lines)])],
    options=("shape", "backend"),
    distributions=("torch",),
    calls=calls,
)
