"""Time hmrnn's hmmlearn classes beside hmmlearn's own, through their public methods."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from hmmlearn import hmm as theirs

from bench.harness.options import Options
from bench.harness.outcomes import Outcome, timed
from bench.harness.suite import Part, Suite, Table
from bench.report.figures import Cells, Figures, at_least
from bench.report.rows import OURS, TIME, Row
from bench.suites.drop_in import checks, models
from bench.suites.drop_in.models import CLASSES, Shape, build, draw
from bench.timing import time_once, time_per_update
from hmrnn_core.bindings import hmmlearn as ours

PEER = "hmmlearn"
LIBRARIES = {OURS: ours, PEER: theirs}
CALLS = ("score", "predict", "predict_proba")
SECONDS = 0.3
FEW_UPDATES = 1
MANY_UPDATES = 5
N_NEW_SHAPES = 10

MANY = Shape(7000, 8)
LONG = Shape(1, 1_000_000)
SHAPES = (Shape(1, 10), Shape(1, 200), Shape(1, 10, n_lengths=100), MANY, LONG)
NEW_SHAPES = (Shape(1, 10), Shape(1, 10_000), Shape(50, 10), MANY)
GOALS = {
    ("CategoricalHMM", MANY): 50,
    ("CategoricalHMM", LONG): 10,
    ("GaussianHMM", MANY): 15,
    ("GaussianHMM", LONG): 3,
}

ITERATIONS = f"""
    {models.N_STATES} states, and {models.N_SYMBOLS} symbols or {models.N_FEATURES} features with \
diagonal covariances. The peer is hmmlearn's scaling mode.
    An iteration comes from the difference between fits of {FEW_UPDATES} and {MANY_UPDATES} \
iterations through `fit(X, lengths)`."""
METHODS = f"""
    The same models; a mixture has {models.N_MIX} Gaussians. The peer is the faster of hmmlearn's
    modes. Where T is a range, each call takes the next length. Every length has been seen before.
    """
NEW_LENGTHS = "The first `score` on a list of lengths, which includes planning the sweep."


def _case(name: str, shape: Shape) -> str:
    return f"{name}, {shape}"


def _fit(library: Any, name: str, data: Any, n_updates: int) -> int:
    return models.fit(build(library, name), data, n_updates).monitor_.iter


def measure_iterations(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(SECONDS)
    for name, shape in GOALS:
        (data,) = draw(name, shape)
        checks.check_fit(name, data, MANY_UPDATES)
        row = Row(case=_case(name, shape))
        whole = {}
        for variant, library in LIBRARIES.items():
            fit = partial(_fit, library, name, data)
            iteration, whole[variant] = time_per_update(fit, FEW_UPDATES, MANY_UPDATES, seconds)
            yield row.by(variant).holding(TIME, iteration, "s")
        yield row.holding("speed-up of a whole fit", whole[PEER] / whole[OURS], "factor")


def _time_method(method: Any, data: Sequence[Any], seconds: float) -> Outcome:
    """Averaged over the data sets."""

    def on_each() -> object:
        return list(itertools.starmap(method, data))

    on_each()
    return timed(on_each, seconds, rounds=len(data))


def measure_methods(options: Options) -> Iterator[Row]:
    logging.getLogger("hmmlearn.hmm").setLevel(logging.ERROR)  # each MultinomialHMM logs a notice
    seconds = options.seconds_or(SECONDS)
    for name, shape in itertools.product(CLASSES, SHAPES):
        data = draw(name, shape)
        for call in CALLS:
            checks.check_call(name, call, data[-1])
            row = Row(case=_case(name, shape), call=call)
            mine = _time_method(getattr(build(ours, name), call), data, seconds)
            modes = ["scaling"] if call == "predict" else ["scaling", "log"]
            methods = [getattr(build(theirs, name, mode), call) for mode in modes]
            outcomes = [_time_method(method, data, seconds) for method in methods]
            peer = min(outcomes, key=lambda outcome: outcome["best_s"])
            yield row.timing(mine)
            yield row.by(PEER).timing(peer)
            yield row.holding("speed-up", peer["best_s"] / mine["best_s"], "factor")


def _larger(shape: Shape, more: int) -> Shape:
    if shape.n_sequences == 1:
        return shape._replace(n_steps=shape.n_steps + more)
    return shape._replace(n_sequences=shape.n_sequences + more)


def measure_new_lengths(_: Options) -> Iterator[Row]:
    """A shape is new only once, so this is the best over shapes that are each a little larger."""
    name = CLASSES[0]
    for shape in NEW_SHAPES:
        *unseen, warm_up = (draw(name, _larger(shape, n))[0] for n in range(N_NEW_SHAPES + 1))
        checks.check_call(name, "score", warm_up)
        for variant, library in LIBRARIES.items():
            score = build(library, name).score
            best = min(time_once(partial(score, *data))[1] for data in unseen)
            yield Row(case=_case(name, shape), variant=variant, value=best)


def iteration_lines(case: Figures) -> Iterator[Cells]:
    goal = {_case(*key): goal for key, goal in GOALS.items()}.get(case.case)
    yield case.side_by_side(PEER) | {
        "Goal": at_least(case.ratio(PEER), goal),
        f"Ratio, whole fit of {MANY_UPDATES}": case.show(measure="speed-up of a whole fit"),
    }


def method_lines(case: Figures) -> Iterator[Cells]:
    yield {PEER: case.show(PEER), OURS: case.show(), "Ratio": case.show(measure="speed-up")}


def lines(case: Figures) -> Iterator[Cells]:
    yield case.side_by_side(PEER)


SUITE = Suite(
    "drop_in",
    "The hmmlearn classes beside hmmlearn's own",
    [
        Part("em", "An EM iteration", ITERATIONS, measure_iterations, [Table(iteration_lines)]),
        Part("methods", "Scoring and decoding", METHODS, measure_methods, [Table(method_lines)]),
        Part("new-lengths", "New lengths", NEW_LENGTHS, measure_new_lengths, [Table(lines)]),
    ],
    distributions=("scipy", "scikit-learn", "hmmlearn"),
)
