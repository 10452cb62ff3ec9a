"""Each part's functions take the parameters that its Protocol declares.

`namespace` checks only their names, and mypy sees only the Protocol.
"""

import inspect
import sys
from pathlib import Path
from typing import Protocol

import pytest

from hmrnn_core.kernels import jit
from hmrnn_core.kernels.compile import catalog, store
from hmrnn_core.kernels.compile.target import host_target
from tests.support import processes


def count_parameters(function):
    """The fewest and the most arguments that it takes."""
    if hasattr(function, "_defn"):  # an intrinsic, which is first given Numba's typing context
        return tuple(count - 1 for count in count_parameters(function._defn))
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return len(kinds) - 1, float("inf")
    return len(kinds), len(kinds)


def mismatches(protocol, part):
    for name in sorted(jit.members_of(protocol)):
        declared = vars(protocol).get(name)
        # None stands for what a part cannot do, and is never asked to.
        if inspect.isfunction(declared) and getattr(part, name) is not None:
            wanted = count_parameters(declared)[0] - 1  # without `self`
            fewest, most = count_parameters(getattr(part, name))
            if not fewest <= wanted <= most:
                yield f"{protocol.__name__}.{name} takes {fewest}, not {wanted}"


def check_every_part():
    """Define every program, without compiling it, and look at each part that is made."""
    programs = catalog.all_programs()
    namespace = jit.namespace
    wrong = set()
    makers = set()

    def checked(protocol, *functions, **members):
        part = namespace(protocol, *functions, **members)
        maker = Path(sys._getframe(1).f_code.co_filename).resolve()
        makers.add(maker)
        wrong.update(f"{maker.name}: {each}" for each in mismatches(protocol, part))
        return part

    users = [
        module
        for name, module in sys.modules.items()
        if name.startswith("hmrnn_core.") and vars(module).get("namespace") is namespace
    ]
    for module in users:
        module.namespace = checked
    for program in programs.values():
        program._define(host_target())
    assert not wrong, sorted(wrong)
    expected = {
        path.resolve()
        for path in store.SOURCES.rglob("*.py")
        if " namespace(" in path.read_text() and path.parent.name != "cuda" and path.stem != "jit"
    }
    assert makers == expected, makers ^ expected


def test_every_part_on_the_cpu_matches_its_protocol():
    processes.run_function(check_every_part)


class Adder(Protocol):
    def add(self, a, b): ...


def test_a_wrong_number_of_parameters_is_noticed():
    assert not list(mismatches(Adder, jit.namespace(Adder, jit.add)))
    assert not list(mismatches(Adder, jit.namespace(Adder, add=jit.nothing)))
    assert list(mismatches(Adder, jit.namespace(Adder, add=jit.same)))


@pytest.mark.parametrize("functions", [(), (jit.add, jit.mul)], ids=["missing", "extra"])
def test_a_wrong_name_is_refused(functions):
    with pytest.raises(TypeError, match="Adder is not matched"):
        jit.namespace(Adder, *functions)
