"""Time a whole HMRNN training step beside one of hmrnn's own Baum-Welch iterations."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

import hmrnn_core as hmrnn
from bench.harness.answers import WrongAnswerError
from bench.harness.options import Options
from bench.harness.outcomes import Outcome, attempt, timed
from bench.harness.suite import Part, Suite, Table
from bench.report.figures import Cells, Figures
from bench.report.rows import Row
from bench.timing import time_per_update
from bench.workloads import Workload
from hmrnn_core.bindings import torch as hmm

WORKLOADS = (Workload("", 2, 2, 1, 200), Workload("", 2, 2, 256, 200))
FEW_UPDATES = 10
MANY_UPDATES = 110

METHOD = f"""
    A step is zero_grad, forward, sum, backward and Adam's update. A Baum-Welch iteration comes from
    the difference between fits of {FEW_UPDATES} and {MANY_UPDATES} updates."""


def baum_welch_iteration(model: hmrnn.HMM, data: hmrnn.Sequences, seconds: float) -> Outcome:
    fit = partial(hmrnn.fit, data, start=model, method="baum-welch", tol=0)
    iteration, _ = time_per_update(
        lambda n_updates: fit(max_iter=n_updates).n_iter, FEW_UPDATES, MANY_UPDATES, seconds
    )
    return {"status": "ok", "best_s": iteration}


def training_step(model: hmrnn.HMM, data: hmrnn.Sequences, seconds: float, fused: bool) -> Outcome:
    net = hmm.HMRNN.from_hmm(model)
    optimizer = torch.optim.Adam(net.parameters(), fused=fused or None)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = net(data).sum()
        loss.backward()
        optimizer.step()
        return loss

    first_loss = step().item()
    outcome = timed(step, seconds)
    if not step().item() < first_loss:
        raise WrongAnswerError("training did not lower the loss")
    return outcome


VARIANTS: dict[str, Callable[..., Outcome]] = {
    "hmrnn Baum-Welch iteration": baum_welch_iteration,
    "hmrnn step, default Adam": partial(training_step, fused=False),
    "hmrnn step, fused Adam": partial(training_step, fused=True),
}


def measure(options: Options) -> Iterator[Row]:
    for workload in WORKLOADS:
        problem = workload.draw("float64")
        model = hmrnn.HMM(*problem.parameters)
        data = hmrnn.Sequences(problem.observations)
        for variant, job in VARIANTS.items():
            outcome = attempt(job, model, data, options.seconds_or(1.5))
            yield Row(case=str(workload), variant=variant).timing(outcome)


def lines(case: Figures) -> Iterator[Cells]:
    yield {variant: case.show(variant) for variant in VARIANTS}


SUITE = Suite(
    "training",
    "An `HMRNN` training step",
    [Part("training", "A step beside a Baum-Welch iteration", METHOD, measure, [Table(lines)])],
    distributions=("torch",),
)
