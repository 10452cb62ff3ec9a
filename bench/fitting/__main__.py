"""Time `fit`: its defaults, gradient against Baum-Welch, and restarts against hmmlearn."""

from collections.abc import Sequence

from bench import machine, markdown
from bench.adapters import NUMPY
from bench.fitting import data, tables
from bench.options import timing_parser
from examples.paper import recovery

RACED = ("srhs", "english")  # the data sets on which the two methods are compared


def main(arguments: Sequence[str] | None = None) -> None:
    parser = timing_parser("bench.fitting", __doc__, seconds=1.5)
    parser.add_argument("--tries", type=int, default=10, help="seeds or starts for each fit")
    options = parser.parse_args(arguments)
    if options.tries < 1:
        parser.error("--tries must be 1 or more")
    targets, skipped = {}, []
    for title, load in data.TARGETS.items():
        try:
            targets[title] = load()
        except data.UnavailableError as reason:
            skipped.append(f"- {title}, skipped: {reason}")
    design = recovery.simulate(recovery.GRID, options.tries)
    races = {"section 4.1": tables.grid_runs(design)} | {
        title: tables.drawn_runs(target, options.tries)
        for title, target in targets.items()
        if title.startswith(RACED)
    }
    markdown.publish(
        options.output / "fitting.md",
        "# Finding the maximum",
        "## Default fits",
        f"`fit(data, n_states=K, seed=seed)`, allowed {tables.MOST_SECONDS} s once compiled. The "
        "best known value is another program's, or for a simulated genome that of Baum-Welch "
        "from the true model.",
        markdown.table([tables.defaults(*each, options.tries) for each in targets.items()]),
        *(["\n".join(skipped)] if skipped else []),
        "## Gradient against Baum-Welch",
        "From each uniformly random start, both methods run until within 0.01 of the lower of "
        "their two ends. Best times of whole `fit` calls, summed over the starts.",
        markdown.table([tables.methods(*each, options.seconds) for each in races.items()]),
        "## The paper's section 4.1 against hmmlearn",
        f"A call with `restarts={options.tries}` for each sequence, from starts of its own, "
        "against as many hmmlearn fits in scaling mode with `tol=1e-5`. Best times.",
        markdown.table(tables.against_hmmlearn(design, options.seconds)),
        markdown.conditions(machine.describe((*NUMPY.distributions, "hmmlearn"))),
    )


if __name__ == "__main__":
    main()
