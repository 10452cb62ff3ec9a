"""Fill the tables that places.py lays out.

A matrix is read in *strips* of as many columns as the machine has lanes, row after row. So every
read is contiguous, and each entry is converted once however often the table holds it.
"""

import math
from typing import Annotated, NamedTuple, Protocol

import numpy as np

from hmrnn_core.kernels.config import SemiringName, count_parts
from hmrnn_core.kernels.jit import Number, Pointer, Value, inline, namespace
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.choice import semiring_named
from hmrnn_core.kernels.semirings.scaled import FLOOR
from hmrnn_core.kernels.signatures import BuildPointer, Memory
from hmrnn_core.kernels.tables import places

# Ordinary distributions get no shift, which would only be cancelled again with rounding.
SLACK = 8.0

GIVEN_DTYPE = "given"  # stands for that of the parameters
GivenPointer = Annotated[Pointer, Memory(GIVEN_DTYPE)]


class Encoding(NamedTuple):
    """The arguments of an encoder."""

    table: BuildPointer
    matrix: GivenPointer  # the transitions or the emissions, with a row for each state
    initial: GivenPointer  # only for a chain
    logs: int  # whether those are log-probabilities
    n_states: int
    n_columns: int  # of `matrix`
    n_vectors: int
    span: int
    n_tasks: int


class Survey(NamedTuple):
    """Of a matrix: its extreme entries, and how far from the diagonal those that count lie."""

    least: Value
    largest: Value
    below: Value
    above: Value


class Encoder(Protocol):
    def encode_chain(self, task: int, args: Encoding) -> None: ...

    def encode_emissions(self, task: int, args: Encoding) -> None: ...


def encoder(simd: Machine, name: SemiringName, dtype: str) -> Encoder:
    """The functions that fill tables of `dtype`, on a float64 machine."""
    semiring = semiring_named(name, simd, dtype, False)
    parts = count_parts(name)
    width = simd.width
    always_shifts = name == "scaled"
    log_floor = math.log(FLOOR[dtype])

    @inline
    def certain(args: Encoding) -> float:
        return 0.0 if args.logs else 1.0

    @inline
    def impossible(args: Encoding) -> float:
        return -np.inf if args.logs else 0.0

    @inline
    def read(args: Encoding, values: Pointer, row: int, base: int, fill: float) -> Value:
        """A row of the strip that starts at column `base`; `fill` outside the matrix."""
        inside = (simd.lane() < args.n_columns - base) & (row < args.n_states)
        view = simd.view_of(values, row * args.n_columns + base)
        return simd.real(simd.load_where(view, inside, fill))

    @inline
    def larger(largest: Value, value: Value) -> Value:
        """The larger one, or +inf for a NaN."""
        return simd.maximum(simd.minimum(value, np.inf), largest)

    @inline
    def shift_for(args: Encoding, largest: Value, slack: float) -> Value:
        if not args.logs:
            if not always_shifts:
                return simd.real(0.0)
            largest = simd.log(simd.maximum(largest, 1e-300))
        needed = (largest > 0.0) | ((largest < -slack) & (largest > -np.inf))
        return simd.where(needed, simd.nearest(largest + 0.5), 0.0)

    @inline
    def as_correction(args: Encoding, shift: Value) -> Value:
        """`shift` in the form that `convert` takes."""
        return shift if args.logs else simd.exp(-shift)

    @inline
    def convert(args: Encoding, value: Value, correction: Value) -> Number:
        if args.logs:
            return semiring.from_log(value, correction)
        divided = value * correction
        return semiring.from_probability(simd.where(divided > 0.0, divided, value))  # no new zeros

    @inline
    def survey(args: Encoding, values: Pointer, n_rows: int) -> Survey:
        least = simd.real(np.inf)
        largest = simd.real(impossible(args))
        below = above = simd.real(0)
        for row in range(n_rows):
            for base in range(0, args.n_columns, width):
                least = simd.minimum(read(args, values, row, base, np.inf), least)
                value = read(args, values, row, base, impossible(args))
                largest = larger(largest, value)
                offset = simd.real(simd.lane() + (base - row))
                offset = simd.where(value > impossible(args), offset, 0.0)
                below = simd.maximum(-offset, below)
                above = simd.maximum(offset, above)
        return Survey(
            -simd.max_lanes(-least),
            simd.max_lanes(largest),
            simd.max_lanes(below),
            simd.max_lanes(above),
        )

    @inline
    def place(args: Encoding, state: Value, stride: int) -> Value:
        """The element that holds a `state` of the row whose numbers are `stride` apart."""
        lane = state & (args.span - 1)
        return (state - lane) * (stride * parts) + lane

    @inline
    def write(args: Encoding, at: Value, offset: int, a: Number, flag: Value) -> None:
        for part in range(parts):
            simd.scatter(args.table, at, offset + part * args.span, semiring.part(a, part), flag)

    @inline
    def own_strips(task: int, args: Encoding, n_columns: int) -> range:
        count = (n_columns + width - 1) // width
        return range(count * task // args.n_tasks, count * (task + 1) // args.n_tasks)

    @inline
    def encode_initial(args: Encoding) -> Value:
        """Returns its shift."""
        n_padded = args.n_vectors * args.span
        shift = shift_for(args, survey(args, args.initial, 1).largest, SLACK)
        for base in range(0, n_padded, width):
            state = simd.integer(simd.lane()) + base
            given = read(args, args.initial, 0, base, impossible(args))
            number = convert(args, given, as_correction(args, shift))
            write(args, place(args, state, 1), 0, number, state < n_padded)
        return shift

    @inline
    def encode_constants(args: Encoding, found: Survey, shift: Value, initial_shift: Value) -> None:
        least = found.least
        largest = found.largest
        if not args.logs:
            least = simd.log(simd.where(least > 1e-300, least, 0.0))
            largest = simd.log(largest)
        gap = largest - least
        spread = simd.where(gap < -log_floor, simd.exp(simd.minimum(gap, -log_floor)), np.inf)
        own_floor = simd.exp(2.0 * log_floor - simd.maximum(least - shift, log_floor))
        at = places.constants_at(args.n_states, args.n_vectors, args.span * parts)
        simd.put(args.table, at + places.INITIAL_SHIFT, initial_shift)
        simd.put(args.table, at + places.TRANSITION_SHIFT, shift)
        simd.put(args.table, at + places.SPREAD, spread)
        simd.put(args.table, at + places.OWN_FLOOR, own_floor)
        simd.put(args.table, at + places.BELOW, found.below)
        simd.put(args.table, at + places.ABOVE, found.above)

    @inline
    def encode_transitions(args: Encoding, base: int, shift: Value) -> None:
        """One strip of them."""
        k = args.n_states
        n_padded = args.n_vectors * args.span
        size = args.span * parts
        target = simd.integer(simd.lane()) + base
        correction = as_correction(args, shift)
        for i in range(n_padded):
            given = read(args, args.matrix, i, base, impossible(args))
            transition = convert(args, given, correction)
            floored = semiring.floor_transition(transition)
            backward = places.backward_at(k, args.n_vectors) * size + place(args, i, k)
            write(args, target * size, backward, floored, target < k)
            if i < k:
                at = place(args, target, k)
                forward = (places.forward_at(args.n_vectors) + i) * size
                unfloored = (places.unfloored_at(k, args.n_vectors) + i) * size
                write(args, at, forward, floored, target < n_padded)
                write(args, at, unfloored, transition, target < n_padded)

    @inline
    def encode_chain(task: int, args: Encoding) -> None:
        found = survey(args, args.matrix, args.n_states)
        shift = shift_for(args, found.largest, SLACK)
        if task == 0:
            encode_constants(args, found, shift, encode_initial(args))
        for strip in own_strips(task, args, args.n_vectors * args.span):
            encode_transitions(args, strip * width, shift)

    @inline
    def shifts_at(args: Encoding) -> int:
        return places.shifts_at(args.n_columns + 1, args.n_vectors, args.span * parts)

    @inline
    def encode_missing(args: Encoding) -> None:
        """Every state emits a missing observation with certainty."""
        n_padded = args.n_vectors * args.span
        for base in range(0, n_padded, width):
            state = simd.integer(simd.lane()) + base
            given = simd.where(state < args.n_states, simd.real(certain(args)), impossible(args))
            number = convert(args, given, simd.real(certain(args)))
            write(args, place(args, state, 1), 0, number, state < n_padded)
        simd.put(args.table, shifts_at(args), simd.real(0))

    @inline
    def encode_symbols(args: Encoding, base: int) -> None:
        """One strip of them."""
        code = simd.integer(simd.lane()) + base + 1
        exists = code <= args.n_columns
        largest = simd.real(impossible(args))
        for i in range(args.n_states):
            largest = larger(largest, read(args, args.matrix, i, base, impossible(args)))
        shift = shift_for(args, largest, 0.0)
        simd.scatter(args.table, code, shifts_at(args), shift, exists)
        correction = as_correction(args, shift)
        column = code * (args.n_vectors * args.span * parts)
        for i in range(args.n_vectors * args.span):
            given = read(args, args.matrix, i, base, impossible(args))
            write(args, column, place(args, i, 1), convert(args, given, correction), exists)

    @inline
    def encode_emissions(task: int, args: Encoding) -> None:
        if task == 0:
            encode_missing(args)
        for strip in own_strips(task, args, args.n_columns):
            encode_symbols(args, strip * width)

    return namespace(Encoder, encode_chain, encode_emissions)
