"""The table encoders' builds on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from hmrnn_core.kernels.compile import frames
from hmrnn_core.kernels.compile.builds import Program
from hmrnn_core.kernels.compile.target import Target
from hmrnn_core.kernels.config import SemiringName
from hmrnn_core.kernels.cpu.machine import machine
from hmrnn_core.kernels.tables.encoding import GIVEN_DTYPE, Encoding, encoder
from hmrnn_core.kernels.tables.places import TableFormat

Table = Literal["chain", "emissions"]

LANES = 4  # most of the work is storing single elements, so more would gain little

_TABLES: tuple[Table, ...] = ("chain", "emissions")
_NUMBERS: tuple[tuple[SemiringName, str], ...] = (
    ("scaled", "float64"),
    ("scaled", "float32"),
    ("extended", "float64"),
    ("max_plus", "float64"),
)


def _define(
    table: Table, semiring: SemiringName, dtype: str, target: Target
) -> Callable[[int, Encoding], None]:
    functions = encoder(machine("float64", LANES, target), semiring, dtype)
    return functions.encode_chain if table == "chain" else functions.encode_emissions


_PROGRAMS = {
    (table, semiring, dtype): Program(
        f"encode-{table}-{semiring}-{dtype}",
        partial(_define, table, semiring, dtype),
        {"args": frames.Record(Encoding, frames.parameters_of(Encoding))},
        {None: dtype, GIVEN_DTYPE: "float64"},
        indexed=True,
    )
    for semiring, dtype in _NUMBERS
    for table in _TABLES
}


def encoder_for(table: Table, form: TableFormat) -> Program:
    """The program that takes an `Encoding` of float64 parameters."""
    return _PROGRAMS[table, form.semiring, form.dtype]
