"""Fuzz for long. Each failure is printed with the command that repeats it."""

import argparse
import itertools
import sys
import traceback
from collections import Counter

from tqdm import trange

from tests.fuzz.forcing import LAYOUTS
from tests.fuzz.run import CHECKS, DTYPES, run_case


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    options = parser.parse_args(arguments)

    settings = list(itertools.product(options.layouts, options.dtypes))
    taken = Counter()
    n_failed = 0
    for number in trange(options.first, options.first + options.cases, disable=None):
        layout, dtype = settings[number % len(settings)]
        try:
            taken.update(run_case(options.seed, number, layout, dtype, options.checks))
        except Exception as error:
            n_failed += 1
            depth = None if options.cases == 1 else 0
            traceback.print_exception(error, limit=depth, file=sys.stdout)
            sys.stdout.flush()
    for path, count in sorted(taken.items()):
        print(f"{count:9,}  {path}")
    print(f"{options.cases:,} cases, {n_failed:,} failed")
    return int(n_failed > 0)


if __name__ == "__main__":
    sys.exit(main())
