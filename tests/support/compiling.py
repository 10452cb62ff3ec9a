"""See that a fresh process compiles nothing and starts no other."""

import sys
from contextlib import contextmanager

from numba.core import event

STARTS_A_PROCESS = {
    "os.exec",
    "os.fork",
    "os.forkpty",
    "os.posix_spawn",
    "os.spawn",
    "os.system",
    "subprocess.Popen",
}


@contextmanager
def nothing_compiled():
    """Only for a process of its own, since Python's audit hooks cannot be removed."""
    children = []
    sys.addaudithook(lambda name, given: name in STARTS_A_PROCESS and children.append(given))
    with (
        event.install_recorder("numba:compile") as compiles,
        event.install_recorder("numba:run_pass") as passes,
    ):
        yield
    assert not compiles.buffer, compiles.buffer[0]
    assert not passes.buffer, passes.buffer[0]
    assert "hmrnn_core.kernels.compile.lowering" not in sys.modules
    assert "multiprocessing.popen_spawn_posix" not in sys.modules  # which raises no audit event
    assert not children, children
