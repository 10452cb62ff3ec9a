"""Time hmrnn's hmmlearn classes against hmmlearn's own, through their public methods."""

import itertools
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from hmmlearn import hmm as theirs

from bench import answers, machine, markdown
from bench.options import timing_parser
from bench.timing import time_call
from hmrnn_core.batch import forget_batches
from hmrnn_core.bindings import hmmlearn as ours

N_STATES, N_SYMBOLS, N_FEATURES, N_MIX, N_TRIALS = 4, 4, 3, 2, 10
CLASSES = ("CategoricalHMM", "GaussianHMM", "GMMHMM", "MultinomialHMM", "PoissonHMM")
CALLS = ("score", "predict", "predict_proba")
IMPLEMENTATIONS = ("scaling", "log")
FEW_UPDATES, MANY_UPDATES = 1, 5


class Shape(NamedTuple):
    n_sequences: int
    n_steps: int
    n_lengths: int = 1  # each call takes the next of so many lengths, from `n_steps` up

    def __str__(self) -> str:
        longest = f"..{self.n_steps + self.n_lengths - 1}" if self.n_lengths > 1 else ""
        return f"{self.n_sequences:,} x {self.n_steps:,}{longest}"


MANY, LONG = Shape(7000, 8), Shape(1, 1_000_000)
SHAPES = (Shape(1, 10), Shape(1, 200), Shape(1, 10, n_lengths=100), MANY, LONG)
FIRST_SIGHT = (Shape(1, 10), Shape(1, 10_000), Shape(50, 10), MANY)
GOALS = {
    ("CategoricalHMM", MANY): 50,
    ("CategoricalHMM", LONG): 10,
    ("GaussianHMM", MANY): 15,
    ("GaussianHMM", LONG): 3,
}


def build(library: Any, name: str, implementation: str = "scaling") -> Any:
    """A model that is the same for every library. Covariances are diagonal."""
    random, k, d = np.random.default_rng(0), N_STATES, N_FEATURES
    model = getattr(library, name)(k, implementation=implementation, init_params="", tol=-np.inf)
    model.startprob_ = random.dirichlet(np.ones(k))
    model.transmat_ = random.dirichlet(np.ones(k), k)
    if name == "CategoricalHMM":
        model.emissionprob_ = random.dirichlet(np.ones(N_SYMBOLS), k)
    elif name == "MultinomialHMM":
        model.n_trials, model.emissionprob_ = N_TRIALS, random.dirichlet(np.ones(d), k)
    elif name == "PoissonHMM":
        model.lambdas_ = random.uniform(1, 9, (k, d))
    else:
        shape = (k, d) if name == "GaussianHMM" else (k, N_MIX, d)
        model.means_, model.covars_ = random.normal(size=shape), random.uniform(0.5, 2, shape)
        if name == "GMMHMM":
            model.n_mix, model.weights_ = N_MIX, random.dirichlet(np.ones(N_MIX), k)
    return model


def draw(name: str, shape: Shape) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """`X` and `lengths`, for each of the shape's lengths."""
    random, data = np.random.default_rng(1), []
    for n_steps in range(shape.n_steps, shape.n_steps + shape.n_lengths):
        n = shape.n_sequences * n_steps
        X: np.ndarray
        if name == "CategoricalHMM":
            X = random.integers(N_SYMBOLS, size=(n, 1))
        elif name == "MultinomialHMM":
            X = random.multinomial(N_TRIALS, np.full(N_FEATURES, 1 / N_FEATURES), n)
        elif name == "PoissonHMM":
            X = random.poisson(5, (n, N_FEATURES))
        else:
            X = random.normal(size=(n, N_FEATURES))
        data.append((X, np.full(shape.n_sequences, n_steps) if shape.n_sequences > 1 else None))
    return data


def fit(library: Any, name: str, data: Any, n_updates: int) -> Any:
    model = build(library, name)
    model.n_iter = model.monitor_.n_iter = n_updates
    if (made := model.fit(*data).monitor_.iter) != n_updates:
        raise RuntimeError(f"the fit made {made} updates, not {n_updates}")
    return model


def compare_iterations(name: str, shape: Shape, seconds: float) -> dict[str, str]:
    (data,) = draw(name, shape)
    fitted = [fit(library, name, data, MANY_UPDATES) for library in (ours, theirs)]
    parts = ([list(model.monitor_.history), model.transmat_] for model in fitted)
    answers.check_parts(("history", "transitions"), next(parts), next(parts), "float64")
    iterations, wholes = [], []
    for library in (ours, theirs):
        few, many = (
            time_call(partial(fit, library, name, data, n_updates), seconds).best_s
            for n_updates in (FEW_UPDATES, MANY_UPDATES)
        )
        iterations.append((many - few) / (MANY_UPDATES - FEW_UPDATES))
        wholes.append(many)
    ratio, goal = iterations[1] / iterations[0], GOALS[name, shape]
    return {
        "Class": name,
        "N x T": str(shape),
        "hmmlearn": markdown.duration(iterations[1]),
        "hmrnn": markdown.duration(iterations[0]),
        "Ratio": f"{ratio:.1f}x",
        "Goal": markdown.verdict(f"{goal}x", ratio >= goal),
        f"Ratio, whole fit of {MANY_UPDATES}": f"{wholes[1] / wholes[0]:.1f}x",
    }


def check(name: str, call: str, data: Any) -> None:
    """Against hmmlearn's scaling mode: its log mode loses digits over a million steps."""
    mine, peer = build(ours, name), build(theirs, name)
    if call != "predict":
        got, expected = (getattr(model, call)(*data) for model in (mine, peer))
    else:  # two paths may be equally good
        path, (X, lengths) = mine.predict(*data), data
        rows = path.reshape(1 if lengths is None else len(lengths), -1)
        got = (
            np.log(peer.startprob_[rows[:, 0]]).sum()
            + np.log(peer.transmat_[rows[:, :-1], rows[:, 1:]]).sum()
            + peer._compute_log_likelihood(X)[np.arange(len(X)), path].sum()
        )
        expected = peer.decode(*data)[0]
    answers.check_parts([f"{name}.{call}"], [got], [expected], "float64")


def time_method(method: Any, data: Sequence[Any], seconds: float) -> float:
    """Seconds a call, averaged over the data sets."""
    return time_call(lambda: list(itertools.starmap(method, data)), seconds).best_s / len(data)


def compare_calls(name: str, shape: Shape, seconds: float) -> dict[str, str]:
    data, line = draw(name, shape), {"Class": name, "N x T": str(shape)}
    for call in CALLS:
        check(name, call, data[-1])
        mine = time_method(getattr(build(ours, name), call), data, seconds)
        peer = min(
            time_method(getattr(build(theirs, name, implementation), call), data, seconds)
            for implementation in IMPLEMENTATIONS[: 1 if call == "predict" else 2]
        )
        line[call] = markdown.verdict(
            f"{markdown.duration(mine)}, {peer / mine:.1f}x", mine <= peer
        )
    return line


def compare_first_sight(name: str, shape: Shape, seconds: float) -> dict[str, str]:
    """`score` on lengths that the process has not met, for which it has no plan."""
    (data,), mine, peer = draw(name, shape), build(ours, name), build(theirs, name)

    def afresh() -> None:
        forget_batches()
        mine.score(*data)

    times = [time_call(call, seconds).best_s for call in (afresh, partial(peer.score, *data))]
    return {
        "Class": name,
        "N x T": str(shape),
        "hmmlearn": markdown.duration(times[1]),
        "hmrnn": markdown.duration(times[0]),
        "Goal": markdown.verdict("1x", times[0] <= times[1]),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = timing_parser("bench.drop_in", __doc__, seconds=0.3)
    options = parser.parse_args(arguments)
    logging.getLogger("hmmlearn.hmm").setLevel(logging.ERROR)  # each MultinomialHMM logs a notice
    markdown.publish(
        options.output / "drop_in.md",
        "# hmmlearn's classes on hmrnn's kernels",
        f"Best times, with {N_STATES} states, and {N_SYMBOLS} symbols or {N_FEATURES} features. "
        f"Covariances are diagonal, and a mixture has {N_MIX} Gaussians.",
        "An EM iteration, against hmmlearn's scaling mode: the difference between fits of "
        f"{FEW_UPDATES} and {MANY_UPDATES} iterations through `fit(X, lengths)`.",
        markdown.table([compare_iterations(*case, options.seconds) for case in GOALS]),
        "hmrnn's time for a call, and its ratio to the faster of hmmlearn's modes. The goal is 1x. "
        "Where T is a range, each call takes the next length. Every length has been seen before.",
        markdown.table(
            [compare_calls(name, shape, options.seconds) for name in CLASSES for shape in SHAPES]
        ),
        "The first `score` on a new list of lengths, which includes planning the sweep.",
        markdown.table(
            [compare_first_sight(CLASSES[0], shape, options.seconds) for shape in FIRST_SIGHT]
        ),
        markdown.conditions(machine.describe(("numba", "scipy", "scikit-learn", "hmmlearn"))),
    )


if __name__ == "__main__":
    main()
