"""Time hmrnn on ten times the data, on one core and two, from a cold start, and without AVX-512.

A full run is saved under bench/results. One narrowed by any option but --seconds is only printed,
unless --output names a folder. The exit status is 1 if an answer is wrong or fails.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import verdicts
from bench.adapters import NUMPY
from bench.answers import TOLERANCE
from bench.machine import has_avx512
from bench.scaling import growth, processors, start_up
from bench.surface.ours import CALLS
from bench.verdicts import Section
from bench.workloads import WORKLOADS, shape

PARTS = ("growth", "cores", "start-up", "haswell")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=float, default=0.5, help="spent on each timing")
    add("--parts", nargs="+", choices=PARTS, default=PARTS if has_avx512() else PARTS[:-1])
    add("--calls", nargs="+", choices=CALLS, default=growth.CALLS, help="for growth")
    add("--size", type=float, default=1.0, help="for growth: a factor on the usual sizes")
    add("--dtype", nargs="+", choices=TOLERANCE, default=list(TOLERANCE), help="for cores, haswell")
    add("--workloads", nargs="+", choices=WORKLOADS, default=[], help="for cores, haswell")
    add("--shape", nargs="+", type=shape, default=[], metavar="K,C,N,T", help="for cores, haswell")
    first_calls = list(start_up.FIRST_CALLS)
    add("--first-calls", nargs="+", choices=first_calls, default=first_calls, help="for start-up")
    add("--output", type=Path, help="folder for the tables")
    options = parser.parse_args(arguments)

    chosen = [WORKLOADS[name] for name in options.workloads] + options.shape
    threaded = [WORKLOADS[name] for name in processors.THREADED]
    pairs = [(growth.scaled(case, size, options.size), size) for case, size in growth.PAIRS]
    sections = {
        "growth": Section(
            "Ten times the data",
            "Best times on a `Sequences`, and the peak memory of packing and a first call, with "
            "its result. The goals are upper limits.",
            growth.compare(pairs, options.calls, options.seconds),
        ),
        "cores": Section(
            "Two cores against one",
            "Best times of a pass.",
            processors.cores(chosen or threaded, options.dtype, options.seconds),
        ),
        "start-up": Section(
            "From import to a first result",
            "Each is one run of a new interpreter. The goals are upper limits.",
            start_up.compare(options.first_calls),
        ),
        "haswell": Section(
            "Without AVX-512",
            "Best times of a pass, compiled for Haswell's AVX2 and run on this processor.",
            processors.haswell(chosen or list(WORKLOADS.values()), options.dtype, options.seconds),
        ),
    }
    return verdicts.publish(
        verdicts.destination(parser, options, "scaling.md", "seconds"),
        "Scaling and starting",
        [sections[part] for part in dict.fromkeys(options.parts)],
        NUMPY.distributions,
    )


if __name__ == "__main__":
    sys.exit(main())
