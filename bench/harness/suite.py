"""What a suite consists of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.adapters.interface import Run
from bench.harness.options import Options
from bench.report.figures import Cells, Figures
from bench.report.rows import Row

# By case, a function that does the untimed set-up and returns the call to time.
Calls = Mapping[str, Callable[[], Run]]


class Table(NamedTuple):
    lines: Callable[[Figures], Iterable[Cells]]  # those of one case
    caption: str = ""
    order: Callable[[Figures], float] | None = None


class Part(NamedTuple):
    """One method of measuring, and how its rows are shown."""

    name: str
    title: str
    method: str
    measure: Callable[[Options], Iterable[Row]]
    tables: Sequence[Table]


class Suite(NamedTuple):
    name: str
    title: str
    parts: Sequence[Part]
    options: Sequence[str] = ()  # the fields of `Options` that it reads, besides the seconds
    distributions: Sequence[str] = ()  # whose versions are recorded, besides hmrnn's and Numba's
    calls: Callable[[Options], Calls] | None = None  # what --against compares
    plot: Callable[[Sequence[Row], Path], list[Path]] | None = None  # returns the files drawn
