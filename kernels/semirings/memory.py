"""How numbers are kept: as single values, or as pairs in adjacent vectors."""

from hmrnn_core.kernels.jit import Number, Value, View, first_of, inline
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.protocol import Semiring


def single_values(simd: Machine) -> dict[str, object]:
    return {"load": simd.load, "store": simd.store, "element": simd.element, "part": first_of}


def pairs_of(half: Machine | Semiring, width: int) -> dict[str, object]:
    @inline
    def load(view: View, place: int) -> Number:
        return half.load(view, 2 * place), half.load(view, 2 * place + 1)

    @inline
    def store(view: View, place: int, a: Number) -> None:
        half.store(view, 2 * place, a[0])
        half.store(view, 2 * place + 1, a[1])

    @inline
    def element(view: View, index: int) -> Number:
        at = index + (index & -width)
        return half.element(view, at), half.element(view, at + width)

    @inline
    def part(a: Number, which: int) -> Value:
        return a[which]

    return {"load": load, "store": store, "element": element, "part": part}
