"""Code of its own for each number of states that the lanes can hold.

A general build then runs its innermost loops unrolled. A specialised one keeps a single case.
"""

from collections.abc import Callable, Iterator

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target

from hmrnn_core.kernels.cpu.vector import Lowering, primitive

MOST_STATES = 10


def each_size(builder: ir.IRBuilder, size: ir.Value) -> Iterator[int]:
    """What is emitted while this yields k runs only if `size` is k."""
    done = builder.append_basic_block()
    switch = builder.switch(size, done)
    for k in range(1, MOST_STATES + 1):
        case = builder.append_basic_block()
        switch.add_case(k, case)
        builder.position_at_end(case)
        yield k
        builder.branch(done)
    builder.position_at_end(done)


def with_constant_size(function: Callable[..., None]) -> Callable[..., None]:
    """`function`, called so that its first argument is a constant."""

    def describe(*kinds: types.Type) -> Lowering:
        callee = cpu_target.typing_context.resolve_value_type(function)
        signature = callee.get_call_type(cpu_target.typing_context, kinds, {})

        def emit(builder: ir.IRBuilder, size: ir.Value, *rest: ir.Value) -> None:
            for k in each_size(builder, size):
                builder.numba_context.get_function(callee, signature)(
                    builder, [size.type(k), *rest]
                )

        return types.none, emit

    describe.__name__ = function.__name__
    return primitive(describe)
