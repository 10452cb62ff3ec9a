"""Read a kernel's PTX, and what ptxas makes of it."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components


def parameter_types(ptx):
    (declarations,) = re.findall(r"\.entry [^(]+\((.*?)\)", ptx, re.DOTALL)
    return re.findall(r"\.param \.(\w+)", declarations)


def resources(ptx):
    """Registers, and bytes of stack frame and of spills."""
    target = re.search(r"\.target (\w+)", ptx)[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = "ptxas", "-v", f"-arch={target}", "kernel.ptx"
        report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    names = "registers", "bytes stack frame", "bytes spill stores", "bytes spill loads"
    return {name: max(map(int, re.findall(rf"(\d+) {name}", report.stderr))) for name in names}


def _basic_blocks(ptx):
    """The instructions of each, and the matrix of which can follow which."""
    blocks, labels = [[]], {}
    for line in map(str.strip, ptx[ptx.index(".entry") :].splitlines()):
        if line.startswith("$") and line.endswith(":"):
            if blocks[-1]:
                blocks.append([])
            labels[line[:-1]] = len(blocks) - 1
        elif line.endswith(";"):
            blocks[-1].append(line)
            if re.search(r"\b(bra|ret)\b", line):
                blocks.append([])
    follows = np.eye(len(blocks), k=1, dtype=bool)
    for at, block in enumerate(blocks):
        last = block[-1] if block else ""
        if re.match(r"bra|ret", last):
            follows[at] = False
        if jump := re.search(r"\bbra\S*\s+(\S+);", last):
            follows[at, labels[jump[1]]] = True
    return blocks, follows


def loops(ptx):
    """Each loop as its depth, from 1, and its instructions, with those of the loops inside it."""
    blocks, follows = _basic_blocks(ptx)

    def within(members, depth):
        _, owners = connected_components(follows[np.ix_(members, members)], connection="strong")
        for owner in np.unique(owners):
            loop = members[owners == owner]
            if follows[np.ix_(loop, loop)].any():
                yield depth, [line for at in loop for line in blocks[at]]
                entered = np.delete(follows, loop, axis=0)[:, loop].any(0)
                yield from within(loop[~entered], depth + 1)

    return list(within(np.arange(len(blocks)), 1))
