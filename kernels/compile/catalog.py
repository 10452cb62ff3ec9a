"""Every program that the package is built with."""

import importlib
from collections.abc import Iterable
from itertools import product

from hmrnn_core.kernels.compile import store
from hmrnn_core.kernels.compile.builds import PROGRAMS, Program
from hmrnn_core.kernels.compile.target import Target


def all_programs() -> dict[str, Program]:
    """By name. A program is defined by importing its module."""
    for path in store.find_sources():
        parts = path.with_suffix("").parts
        if parts[0] != "compile" and path.name != "__init__.py":
            importlib.import_module(".".join(("hmrnn_core.kernels", *parts)))
    return {program.name: program for program in PROGRAMS}


Job = tuple[str, Target]  # a program's name, and what to build it for


def entries_of(program: Program, target: Target) -> list[str]:
    """The names of what the package holds for a program."""
    bitcode = [program.bitcode_name(target)] if program.specialisable else []
    return [program.general_name(target), *bitcode]


def missing_from_package(targets: Iterable[Target]) -> list[Job]:
    """The longest jobs come first, so that workers finish together."""
    programs = sorted(all_programs().values(), key=lambda program: not program.specialisable)
    return [
        (program.name, target)
        for program, target in product(programs, targets)
        if not all(store.read_from(store.SHIPPED, name) for name in entries_of(program, target))
    ]


def build_into_package(job: Job) -> None:
    name, target = job
    program = all_programs()[name]
    bitcode = program.lower(target)
    code = program.generate_general(bitcode, target)
    for entry, content in zip(entries_of(program, target), (code, bitcode), strict=False):
        store.write_to(store.SHIPPED, entry, content)
