"""The arguments of `python -m bench`."""

import argparse
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bench import markdown, suites
from bench.adapters import OTHERS
from bench.against import export
from bench.harness.answers import TOLERANCE
from bench.harness.options import Options
from bench.harness.suite import Suite
from bench.report import store
from bench.suites.surface import cases, ours
from bench.workloads import WORKLOADS, shape

DESCRIPTION = """Run benchmark suites, and save what they measure in bench/results. A run whose
options change what a case measures, such as --shape or --peers, is only printed unless --output
names a folder. The exit status is 1 if an answer of hmrnn's is wrong or fails."""

# A run with no other option measures every case of its parts.
WHOLE = {"parts", "seconds", "python"}
# These only pick among the usual cases, so the run can still replace their saved rows.
SELECTING = {"dtype", "workloads", "calls", "cases", "count", "data"}
COMPARING = {"seconds", "pairs", "dtype", "workloads", "shape", "backend"}


class Command(NamedTuple):
    suites: list[Suite]
    options: Options
    folder: Path | None  # where the results are saved, if anywhere
    whole: bool
    against: str | None  # a commit's hash
    render_only: bool


def _at_least(least: int, kind: Callable[[str], Any] = int) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= kind(text) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return kind(text)

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=DESCRIPTION)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"default: all of {', '.join(suites.NAMES)}")
    add("--parts", nargs="+", metavar="PART", help="only these parts of the suites")
    add("--seconds", type=_at_least(0, float), help="spent on each timing")
    add("--output", type=Path, help="a folder to save in, in place of bench/results")
    add("--render", action="store_true", help="measure nothing: rewrite the tables from the CSV")
    add("--against", metavar="REV", help="time this commit and the working tree in turns")
    add("--pairs", type=_at_least(1), help="of fresh processes, for --against")

    add = parser.add_argument_group("several suites").add_argument
    add("--dtype", nargs="+", choices=TOLERANCE)
    add("--workloads", nargs="+", choices=WORKLOADS)
    add("--shape", nargs="+", type=shape, metavar="K,C,N,T", help="in place of the usual ones")
    add("--peers", nargs="*", choices=OTHERS, help="no names: hmrnn alone")
    add("--calls", nargs="+", choices=ours.CALLS, help="for surface and scaling")
    add("--seed", type=_at_least(0), help="for surface and intervals")

    add = parser.add_argument_group("surface").add_argument
    add("--count", type=_at_least(1), help="of cases; a larger count only adds to them")
    add("--cases", nargs="+", type=_at_least(0), help="only these, by their numbers")
    add("--most-cells", type=_at_least(100, float), help="the largest N x T x K to draw")
    add("--chain", choices=cases.CHAINS, help="for --shape")
    add("--uneven", action="store_true", default=None, help="for --shape")
    add("--missing", action="store_true", default=None, help="for --shape")
    add("--reuse-peers", action="store_true", default=None, help="keep their times under build/")

    add = parser.add_argument_group("one suite each").add_argument
    add("--size", type=_at_least(0, float), help="scaling: a factor on the sizes that grow")
    add("--tries", type=_at_least(1), help="fitting: seeds or starts for each fit")
    add("--data", metavar="WORD", help="fitting: only the data whose title has this word")
    add("--simulations", type=_at_least(1), help="intervals: samples to draw and fit")
    add("--steps", type=_at_least(1), help="memory: the length of the sequence")
    add("--backend", help="embedding: for torch.compile")
    add("--python", metavar="PATH", help="first_answer: the interpreter whose hmrnn is timed")
    return parser


def _choose_suites(names: Sequence[str], given: dict[str, Any], comparing: bool) -> list[Suite]:
    """The suites to run. Raises ValueError for a name or an option that would have no effect."""
    if unknown := [name for name in names if name not in suites.NAMES]:
        raise ValueError(f"no suite is called {unknown[0]}; they are {', '.join(suites.NAMES)}")
    usual = suites.COMPARABLE if comparing else suites.NAMES
    if others := [name for name in names if name not in usual]:
        raise ValueError(f"--against serves {' and '.join(usual)}, not {others[0]}")
    chosen = [suites.load(name) for name in dict.fromkeys(names or usual)]

    taken = {"parts", "seconds", "pairs"}.union(*(suite.options for suite in chosen))
    taken = taken & COMPARING if comparing else taken - {"pairs"}
    if idle := [name for name in given if name not in taken]:
        raise ValueError(f"--{idle[0].replace('_', '-')} has no effect on what is run")
    parts = [part.name for suite in chosen for part in suite.parts]
    if unknown := [name for name in given.get("parts", ()) if name not in parts]:
        raise ValueError(f"no part is called {unknown[0]}; they are {', '.join(parts)}")
    return chosen


def _command(arguments: dict[str, Any]) -> Command:
    names = arguments.pop("suites")
    output = arguments.pop("output")
    revision = arguments.pop("against")
    render_only = arguments.pop("render")
    given: dict[str, Any] = {
        name: tuple(dict.fromkeys(value)) if isinstance(value, list) else value
        for name, value in arguments.items()
        if value is not None
    }
    if render_only and (names or given or revision is not None):
        raise ValueError("--render measures nothing, and takes only --output")
    if output and (revision is not None or "reuse_peers" in given):
        raise ValueError("--against and --reuse-peers are never saved; leave out --output")
    if "python" in given and not shutil.which(given["python"]):
        raise ValueError(f"--python: {given['python']} is not a program")
    folder = output or markdown.RESULTS
    saved = output or set(given) <= WHOLE | SELECTING
    if render_only and not (folder / store.FILE_NAME).exists():
        raise ValueError(f"{folder} has no {store.FILE_NAME}")

    chosen = _choose_suites(names, given, comparing=revision is not None)
    commit = None
    if revision is not None:
        commit = export.resolve(revision)
        given.setdefault("dtype", ("float64",))
    whole = set(given) <= WHOLE
    return Command(chosen, Options(**given), folder if saved else None, whole, commit, render_only)


def parse(arguments: Sequence[str] | None) -> Command:
    parser = _parser()
    try:
        return _command(vars(parser.parse_args(arguments)))
    except ValueError as error:
        parser.error(str(error))
