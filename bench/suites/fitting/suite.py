"""Time `fit`: its defaults, gradient against Baum-Welch, and restarts against hmmlearn."""

from collections.abc import Callable, Iterable, Iterator

from bench import markdown
from bench.harness.options import Options
from bench.harness.suite import Part, Suite, Table
from bench.report.figures import Cells, Figures, at_least, at_most, factor
from bench.report.rows import Row
from bench.suites.fitting import data, races

GRID = "section 4.1"
RACED = ("srhs", "english")  # the data sets on which the two methods are compared
SECONDS = 1.5
MOST_SECONDS = 5
GOALS = {"hmrnn baum-welch": 30, "hmrnn auto": 100}  # over hmmlearn

DEFAULTS = f"""
    `fit(data, n_states=K, seed=seed)`, once for each seed. For a mixture, `zeros` forbids the moves
    between its blocks of states. The best known log-likelihood is the highest of any seed's and a
    reference: another program's, for simulated data that of a fit from the true model, and for the
    mvad mixture the best of any search. A seed reaches it if it ends within {races.SAME_VALUE}."""
GRADIENT = f"""
    From each uniformly random start, both methods run until within {races.SAME_VALUE} of the
    lower of their two ends. Times are of whole `fit` calls, summed over the starts. Section 4.1 is
    the paper's grid of simulated sequences."""
RESTARTS = """
    The paper's section 4.1. One call with `restarts` for each sequence, from starts of its own,
    against as many hmmlearn fits in scaling mode with `tol=1e-5`. "Mean best" is the mean over the
    sequences of their best log-likelihoods."""


def _on_each(
    titles: Iterable[str], options: Options, measure: Callable[[str, data.Target], Iterator[Row]]
) -> Iterator[Row]:
    for title in titles:
        if options.data in title:
            try:
                yield from measure(title, data.TARGETS[title]())
            except data.UnavailableError as reason:
                yield Row(case=title, status="skipped", note=str(reason))


def measure_defaults(options: Options) -> Iterator[Row]:
    def fit(title: str, target: data.Target) -> Iterator[Row]:
        return races.defaults(title, target, options.tries)

    return _on_each(data.TARGETS, options, fit)


def measure_gradient(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(SECONDS)

    def race(title: str, target: data.Target) -> Iterator[Row]:
        return races.methods(title, races.drawn_runs(target, options.tries), seconds)

    if options.data in GRID:
        yield from races.methods(GRID, races.grid_runs(options.tries), seconds)
    yield from _on_each([t for t in data.TARGETS if t.startswith(RACED)], options, race)


def measure_restarts(options: Options) -> Iterator[Row]:
    if options.data in GRID:
        yield from races.against_hmmlearn(options.tries, options.seconds_or(SECONDS))


def default_lines(case: Figures) -> Iterator[Cells]:
    if case.find(measure="seeds"):
        reached = case.value(measure="seeds at the best")
        n_seeds = case.value(measure="seeds")
        yield {
            "K": case.show(measure="states"),
            "Best known": case.show(measure="best known"),
            "Worst seed": case.show(measure="worst seed"),
            "Seeds that reach it": markdown.verdict(
                f"{reached:g} of {n_seeds:g}", reached == n_seeds
            ),
            "Median time": case.show(measure="median time"),
            "Worst time": case.show(measure="worst time"),
            "Goal": at_most(case.value(measure="worst time"), MOST_SECONDS, " s"),
        }


def _leads(case: Figures, variant: str) -> str:
    return f"{case.show(variant, 'ends higher')}, {case.show(variant, 'ends lower')}"


def gradient_lines(case: Figures) -> Iterator[Cells]:
    baum_welch, gradient = (f"hmrnn {method}" for method in races.RACED_METHODS)
    if case.find(gradient):
        ratio = case.ratio(baum_welch, gradient)
        yield {
            "Starts": case.show(measure="starts"),
            "Baum-Welch": f"{case.show(baum_welch)}, {case.show(baum_welch, 'passes')} passes",
            "Gradient": f"{case.show(gradient)}, {case.show(gradient, 'passes')} passes",
            "Ratio": factor(ratio),
            "Goal": at_least(ratio, 1),
            "Gradient ends higher, lower": _leads(case, gradient),
        }


def restart_lines(case: Figures) -> Iterator[Cells]:
    def cells(variant: str) -> Cells:
        return {
            "Fits": variant,
            "Time": case.show(variant),
            "Mean best": case.show(variant, "mean best"),
        }

    yield cells("hmmlearn")
    for variant in (f"hmrnn {method}" for method in races.ALL_METHODS):
        ratio = case.ratio("hmmlearn", variant)
        lead = case.value(variant, "mean best") - case.value("hmmlearn", "mean best")
        yield cells(variant) | {
            "Its goal": markdown.verdict("hmmlearn's", lead >= -races.SAME_VALUE),
            "Higher, lower than hmmlearn": _leads(case, variant),
            "Ratio": factor(ratio),
            "Goal": at_least(ratio, GOALS.get(variant)),
        }


SUITE = Suite(
    "fitting",
    "How well and how soon `fit` finds the maximum",
    [
        Part("defaults", "Default fits", DEFAULTS, measure_defaults, [Table(default_lines)]),
        Part("gradient", "The two methods", GRADIENT, measure_gradient, [Table(gradient_lines)]),
        Part("restarts", "Restarts", RESTARTS, measure_restarts, [Table(restart_lines)]),
    ],
    options=("tries", "data"),
    distributions=("hmmlearn",),
)
