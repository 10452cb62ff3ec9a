"""Time forward and backward of each use of the torch interface beside a scaled torch loop.

The usual shape is saved under bench/results. Another is only printed, without goals, unless
--output names a folder. The exit status is 1 if a row is wrong or fails.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from bench import answers, machine, markdown
from bench.adapters import TORCH
from bench.embedding import cases
from bench.measure import untimed
from bench.timing import time_call
from bench.workloads import Workload, shape

USUAL = Workload("usual", 4, 4, 256, 600)
PARTS = ("loss", "initial gradient", "transition gradient", "emission or density gradient")

Build = Callable[[Workload], cases.Case]


def uses(backend: str) -> dict[str, tuple[Build, float | None]]:
    """Each row's case and its goal. Where there is no goal, the loop only checks the answer."""
    return {
        "Log-densities": (cases.log_densities, 10),
        "Per-sequence parameters": (cases.per_sequence, 10),
        "A loss on `filter`": (cases.filter_loss, 10),
        "A loss on `smooth`": (cases.smooth_loss, 10),
        "Per-step transitions": (cases.per_step, 5),
        "Hessian-vector product, with the gradient": (cases.hessian_vector, None),
        f"Log-densities under `torch.compile` ({backend})": (
            partial(cases.compiled, backend=backend),
            None,
        ),
    }


def value_and_gradients(loss: cases.Loss, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    value = loss(*inputs)
    return value.detach(), *torch.autograd.grad(value, inputs)


def compare(case: cases.Case, goal: float | None, judged: bool, seconds: float) -> dict[str, str]:
    ours, loop = (partial(value_and_gradients, f, case.inputs) for f in (case.ours, case.loop))
    answers.check_parts(PARTS, ours(), loop(), cases.DTYPE)
    our_time = time_call(ours, seconds).best_s
    cells = {"hmrnn": markdown.duration(our_time)}
    if goal:
        loop_time = time_call(loop, seconds).best_s
        ratio = loop_time / our_time
        cells |= {"Torch loop": markdown.duration(loop_time), "Ratio": f"{ratio:.1f}x"}
        if judged:
            cells["Goal"] = markdown.verdict(f"{goal:g}x", ratio >= goal)
    return cells


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.embedding", description=__doc__)
    parser.add_argument("--shape", type=shape, default=USUAL, metavar="K,C,N,T")
    parser.add_argument("--backend", default="inductor", help="for torch.compile")
    parser.add_argument("--seconds", type=float, default=1.5, help="spent on each timing")
    parser.add_argument("--output", type=Path, help="folder for the table")
    options = parser.parse_args(arguments)
    size, usual = options.shape, options.shape is USUAL
    if size.n_steps < 2:
        parser.error("--shape needs at least two steps")

    lines, failures = [], []
    for title, (build, goal) in uses(options.backend).items():
        try:
            cells = compare(build(size), goal, usual, options.seconds)
        except Exception as error:  # one row's failure must not cost the others
            outcome = untimed(error)
            cells = {"hmrnn": outcome["status"]}
            failures.append(f"- {title}, {outcome['status']}: {outcome['reason']}")
        blank = dict.fromkeys(("hmrnn", "Torch loop", "Ratio", "Goal"), markdown.ABSENT)
        lines.append({"Use": title} | blank | cells)

    folder = options.output or (markdown.RESULTS if usual else None)
    markdown.publish(
        folder / "embedding.md" if folder else None,
        "# Inside a torch model: forward and backward beside a scaled torch loop",
        f"Best times on the CPU in {cases.DTYPE}, at K={size.n_states} with {size.n_sequences:,} x "
        f"{size.n_steps:,} steps, after checking the loss and every gradient against the loop's. "
        f"Per-sequence parameters read {size.n_symbols} symbols; every other row reads "
        "log-densities. Per-step transitions differ by sequence too.",
        markdown.table(lines),
        *(["Not timed:", "\n".join(failures)] if failures else []),
        markdown.conditions(machine.describe(TORCH.distributions)),
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
