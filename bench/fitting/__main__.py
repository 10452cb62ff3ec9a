"""Time `fit`: its defaults, gradient against Baum-Welch, and restarts against hmmlearn."""

from collections.abc import Sequence

from bench import machine, markdown
from bench.adapters import NUMPY
from bench.fitting import data, tables
from bench.options import timing_parser
from examples.paper import recovery

RACED = ("srhs", "english")  # the data sets on which the two methods are compared


def _default_fits(targets: dict[str, data.Target], skipped: list[str], n_seeds: int) -> list[str]:
    return [
        "## Default fits",
        f"`fit(data, n_states=K, seed=seed)`, allowed {tables.MOST_SECONDS} s once compiled. For a "
        "mixture, `zeros` forbids the moves between its blocks of states. The best known value is "
        "the highest of any seed's and a reference: another program's, for simulated data that of "
        "a fit from the true model, and for the mvad mixture the best of any search so far.",
        markdown.table([tables.defaults(*each, n_seeds) for each in targets.items()]),
        *(["\n".join(skipped)] if skipped else []),
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = timing_parser("bench.fitting", __doc__, seconds=1.5)
    parser.add_argument("--tries", type=int, default=10, help="seeds or starts for each fit")
    parser.add_argument(
        "--defaults",
        nargs="?",
        const="",
        metavar="WORD",
        help="only print the default fits, or those whose title has this word",
    )
    options = parser.parse_args(arguments)
    if options.tries < 1:
        parser.error("--tries must be 1 or more")
    wanted = [title for title in data.TARGETS if (options.defaults or "") in title]
    if not wanted:
        parser.error(f"no title has {options.defaults!r}; they are {', '.join(data.TARGETS)}")
    targets, skipped = {}, []
    for title in wanted:
        try:
            targets[title] = data.TARGETS[title]()
        except data.UnavailableError as reason:
            skipped.append(f"- {title}, skipped: {reason}")
    if not targets:
        parser.error("\n".join(skipped))
    default_fits = _default_fits(targets, skipped, options.tries)
    if options.defaults is not None:
        print(*default_fits, sep="\n\n")
        return
    design = recovery.simulate(recovery.GRID, options.tries)
    races = {"section 4.1": tables.grid_runs(design)} | {
        title: tables.drawn_runs(target, options.tries)
        for title, target in targets.items()
        if title.startswith(RACED)
    }
    markdown.publish(
        options.output / "fitting.md",
        "# Finding the maximum",
        *default_fits,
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
