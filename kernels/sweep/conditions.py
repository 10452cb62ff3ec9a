"""What a sweep's settings ask of it, and how parts are chosen by that.

A condition is a function of the `KernelArgs` that runs both in kernels and as plain Python.
"""

from collections.abc import Callable, Iterable
from typing import cast

from hmrnn_core.kernels.arguments import KernelArgs, settings_of
from hmrnn_core.kernels.config import (
    BOTH_WAYS,
    CALL_BITS,
    COUNTING,
    SOURCE_NUMBERS,
    Call,
    KernelConfig,
    Source,
)
from hmrnn_core.kernels.jit import Function, Part, inline, members_of, namespace, nothing

Condition = Callable[[KernelArgs], bool]


def is_call(*calls: Call) -> Condition:
    bits = sum(CALL_BITS[call] for call in calls)

    @inline
    def condition(args: KernelArgs) -> bool:
        return args.call & bits != 0

    return condition


def has_source(source: Source) -> Condition:
    number = SOURCE_NUMBERS[source]

    @inline
    def condition(args: KernelArgs) -> bool:
        return args.source == number

    return condition


counts = is_call(*COUNTING)
stores_history = is_call(*BOTH_WAYS)
tracks_error = is_call("track", "last", "filter_vjp")
is_filter_vjp = is_call("filter_vjp")
_sums_backward = is_call(*(call for call in BOTH_WAYS if call != "viterbi"))
is_transfer = is_call("transfer")
reads_densities = has_source("densities")
has_few_symbols = has_source("few_symbols")
has_buffered_symbols = has_source("buffered_symbols")


@inline
def caches_emissions(args: KernelArgs) -> bool:
    """Whether they are kept for the backward loop, since exponentials are dear to find twice."""
    return reads_densities(args) and _sums_backward(args)


@inline
def is_chunked(args: KernelArgs) -> bool:
    return args.chunked != 0


@inline
def is_indexed(args: KernelArgs) -> bool:
    return args.indexed != 0


@inline
def has_float32_io(args: KernelArgs) -> bool:
    return args.float32_io != 0


class Branches:
    """Chooses between parts, for a build that serves the given `configs`.

    If they all agree on a condition, the other branch is never compiled. Otherwise the build tests
    its arguments, and the test goes when the build is specialised. A part's functions take the
    `KernelArgs` first.
    """

    def __init__(self, configs: Iterable[KernelConfig]) -> None:
        self._settings = list(map(settings_of, configs))

    def choose(self, condition: Condition, if_so: Function, otherwise: Function) -> Function:
        outcomes = set(map(condition, self._settings))
        if outcomes == {True} or if_so is otherwise:
            return if_so
        if outcomes == {False}:
            return otherwise

        @inline
        def chosen(*arguments: KernelArgs) -> object:
            if condition(arguments[0]):
                return if_so(*arguments)
            return otherwise(*arguments)

        chosen.__name__ = if_so.__name__
        return cast(Function, chosen)

    def only_if(self, condition: Condition) -> Callable[[Function], Function]:
        """A decorator for a function that returns nothing."""

        def decorate(function: Function) -> Function:
            return self.choose(condition, function, cast(Function, nothing))

        return decorate

    def choose_part(
        self, protocol: type[Part], condition: Condition, if_so: Part, otherwise: Part
    ) -> Part:
        members = {
            name: self.choose(condition, getattr(if_so, name), getattr(otherwise, name))
            for name in members_of(protocol)
        }
        return namespace(protocol, **members)
