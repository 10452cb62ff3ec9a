"""Time every call beside its fastest peer on shapes drawn at random, and the chains with zeros.

A run is saved under bench/results unless an option other than --seconds, --seed or --count is
given. Then it is only printed, unless --output names a folder. A case that has a new K up to 8, or
another new kernel, first compiles. The exit status is 1 if one of our answers is wrong or fails.
"""

import argparse
import shelve
import sys
from collections.abc import MutableMapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from bench import verdicts
from bench.adapters import OTHERS, TORCH
from bench.answers import TOLERANCE
from bench.measure import Row
from bench.surface import cases, drawn, hard
from bench.surface.ours import CALLS
from bench.surface.peers import PEERS
from bench.verdicts import Section
from bench.workloads import shape

PARTS = ("drawn", "left-to-right", "redo")
MODULES = tuple(dict.fromkeys(peer.adapter.module for peer in PEERS))
KEPT_PEERS = Path(__file__).resolve().parents[2] / "build" / "surface-peers"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.surface", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=float, default=0.1, help="spent on each timing")
    add("--seed", type=int, default=3)
    add("--count", type=int, default=16, help="of cases; a larger count only adds to them")
    add("--parts", nargs="+", choices=PARTS, help="drawn, given --cases, --calls or --shape")
    add("--cases", nargs="+", type=int, help="only these, by their numbers")
    add("--calls", nargs="+", choices=CALLS, default=CALLS)
    add("--dtype", nargs="+", choices=TOLERANCE, default=list(TOLERANCE), help="only such cases")
    add("--most-cells", type=float, default=cases.MOST_CELLS, help="the largest N x T x K to draw")
    add("--shape", nargs="+", type=shape, metavar="K,C,N,T", help="in place of each part's own")
    add("--chain", choices=cases.CHAINS, default="dense", help="for --shape")
    add("--uneven", action="store_true", help="for --shape")
    add("--missing", action="store_true", help="for --shape")
    add("--peers", nargs="*", choices=MODULES, default=MODULES, help="no names: hmrnn alone")
    add("--reuse-peers", action="store_true", help=f"keep the peers' times in {KEPT_PEERS}")
    add("--output", type=Path, help="folder for the tables")
    return parser


def _choose_cases(options: argparse.Namespace) -> dict[str, cases.Case]:
    if options.shape:
        traits = options.chain, options.uneven, options.missing, options.seed
        return {
            f"{s.name} {dtype}": cases.Case(
                s.n_states, s.n_symbols, s.n_sequences, s.n_steps, dtype, *traits
            )
            for s in options.shape
            for dtype in options.dtype
        }
    numbers = options.cases or range(options.count)
    every = {str(i): cases.draw(options.seed, i, options.most_cells) for i in numbers}
    return {name: case for name, case in every.items() if case.dtype in options.dtype}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    chosen, seconds = _choose_cases(options), options.seconds
    if not chosen:
        parser.error("no case is left; raise --count, or widen --cases or --dtype")
    if options.reuse_peers:
        if options.output:
            parser.error("a saved table comes from one run; leave out --reuse-peers or --output")
        KEPT_PEERS.mkdir(parents=True, exist_ok=True)

    narrowed = options.cases or options.shape or options.calls != CALLS
    parts = options.parts or (["drawn"] if narrowed else PARTS)

    known: MutableMapping[str, Row]
    with shelve.open(KEPT_PEERS / "times") if options.reuse_peers else nullcontext({}) as known:
        sections = {
            "drawn": Section(
                "Drawn shapes",
                f"Seed {options.seed}. A ratio is the fastest peer's best time over ours. Peers "
                "get complete sequences of the mean length; ~ marks a time extended from parts.",
                drawn.compare(chosen, options.calls, options.peers, seconds, known),
            ),
            "left-to-right": Section(
                "Left-to-right against dense",
                "A pass of each model over its own data. The goal is an upper limit.",
                hard.left_to_right(
                    options.shape or hard.LEFT_TO_RIGHT_SHAPES, options.dtype, options.seed, seconds
                ),
            ),
            "redo": Section(
                "The exact redo against hmmlearn's log mode",
                "A pass in float64 over sequences that plain scaling all gets wrong.",
                hard.exact_redo(options.shape or hard.REDO_SHAPES, seconds),
            ),
        }
        libraries = [name for a in (TORCH, *OTHERS.values()) for name in a.distributions]
        return verdicts.publish(
            verdicts.destination(parser, options, "surface.md", "seconds", "seed", "count"),
            "Every call, on shapes drawn at random",
            [sections[part] for part in dict.fromkeys(parts)],
            dict.fromkeys(libraries),
        )


if __name__ == "__main__":
    sys.exit(main())
