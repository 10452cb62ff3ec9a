"""Time one pass (the log-likelihood and all expected counts) in hmrnn and in its peers.

A full run is saved under bench/results. A run narrowed by --workloads, --shape or --peers is only
printed, unless --output names a folder. To use fewer cores, start it under `taskset`; to time
compilation from nothing, point NUMBA_CACHE_DIR at an empty folder.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench import markdown, peak, plot, report, results
from bench.adapters import OTHERS, OURS, TORCH_TENSOR, TORCH_WEIGHTED
from bench.answers import TOLERANCE
from bench.measure import measure_all
from bench.workloads import WORKLOADS, shape


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--dtype", nargs="+", choices=TOLERANCE, default=list(TOLERANCE))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=[])
    parser.add_argument("--shape", nargs="+", type=shape, default=[], metavar="K,C,N,T")
    parser.add_argument("--peers", nargs="*", choices=OTHERS, help="no names: hmrnn alone")
    parser.add_argument("--seconds", type=float, default=1.0, help="spent on each timing")
    parser.add_argument("--output", type=Path, help="folder for the CSV, the tables and the plot")
    options = parser.parse_args(arguments)

    chosen = [WORKLOADS[name] for name in options.workloads] + options.shape
    others = OTHERS if options.peers is None else dict.fromkeys(options.peers)
    adapters = [*OURS, *(OTHERS[name] for name in others)]
    workloads, peaks = chosen or list(WORKLOADS.values()), peak.measure(options.seconds)
    run = pd.DataFrame(
        row | {"peak_flops": peaks[dtype]}
        for dtype in dict.fromkeys(options.dtype)
        for row in measure_all(adapters, workloads, dtype, options.seconds)
    )

    if options.output is None and (chosen or options.peers is not None):
        print(*report.blocks(run), sep="\n\n")
    else:
        folder = options.output or markdown.RESULTS
        saved = results.save(run, folder / "passes.csv")
        markdown.publish(folder / "passes.md", *report.blocks(saved))
        plotted = run[~run.adapter.isin([TORCH_TENSOR.name, TORCH_WEIGHTED.name])]
        for dtype, rows in plotted.groupby("dtype"):
            plot.draw(rows, folder / f"passes-{dtype}.png")
    return 0 if (run.status[run.role == "ours"] == "ok").all() else 1


if __name__ == "__main__":
    sys.exit(main())
