"""Time a whole HMRNN training step against one of hmrnn's own Baum-Welch iterations."""

from collections.abc import Sequence
from functools import partial

import torch

import hmrnn_core as hmrnn
from bench import machine, markdown
from bench.adapters import TORCH
from bench.options import timing_parser
from bench.timing import time_call
from bench.workloads import Workload
from hmrnn_core.bindings import torch as hmm

WORKLOADS = (Workload("one", 2, 2, 1, 200), Workload("many", 2, 2, 256, 200))
FEW_UPDATES, MANY_UPDATES = 10, 110


def allowance(iteration_seconds: float) -> float:
    """The most that a training step may cost, given a Baum-Welch iteration."""
    return 1.5 * iteration_seconds + 250e-6


def baum_welch_iteration(model: hmrnn.HMM, data: hmrnn.Sequences, seconds: float) -> float:
    """Seconds an iteration: the difference between two fits, so that their set-up cancels."""
    best = []
    for n_updates in (FEW_UPDATES, MANY_UPDATES):
        fit = partial(hmrnn.fit, data, start=model, method="baum-welch", max_iter=n_updates, tol=0)
        if (made := fit().n_iter) != n_updates:
            raise RuntimeError(f"the fit made {made} updates, not {n_updates}")
        best.append(time_call(fit, seconds).best_s)
    return (best[1] - best[0]) / (MANY_UPDATES - FEW_UPDATES)


def training_step(model: hmrnn.HMM, data: hmrnn.Sequences, seconds: float, *, fused: bool) -> float:
    """Seconds for zero_grad, forward, sum, backward and Adam's update."""
    net = hmm.HMRNN.from_hmm(model)
    optimizer = torch.optim.Adam(net.parameters(), fused=fused or None)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = net(data).sum()
        loss.backward()
        optimizer.step()
        return loss

    first_loss = step().item()
    timing = time_call(step, seconds)
    if not step().item() < first_loss:
        raise RuntimeError("training did not lower the loss")
    return timing.best_s


def compare(workload: Workload, seconds: float) -> dict[str, str]:
    problem = workload.draw("float64")
    model, data = hmrnn.HMM(*problem.parameters), hmrnn.Sequences(problem.observations)
    iteration = baum_welch_iteration(model, data, seconds)
    allowed = allowance(iteration)
    line = {
        "K": str(workload.n_states),
        "C": str(workload.n_symbols),
        "N x T": f"{workload.n_sequences} x {workload.n_steps}",
        "Baum-Welch iteration": markdown.duration(iteration),
        "Allowance": markdown.duration(allowed),
    }
    for title, fused in (("Step, default Adam", False), ("Step, fused Adam", True)):
        step = training_step(model, data, seconds, fused=fused)
        line[title] = markdown.verdict(markdown.duration(step), step <= allowed)
    return line


def main(arguments: Sequence[str] | None = None) -> None:
    parser = timing_parser("bench.training", __doc__, seconds=1.5)
    options = parser.parse_args(arguments)
    markdown.publish(
        options.output / "training.md",
        "# An HMRNN training step beside a Baum-Welch iteration",
        "Best times in float64. A step is zero_grad, forward, sum, backward and Adam's update. "
        "Its allowance is 1.5x the iteration plus 250 us.",
        markdown.table([compare(workload, options.seconds) for workload in WORKLOADS]),
        markdown.conditions(machine.describe(TORCH.distributions)),
    )


if __name__ == "__main__":
    main()
