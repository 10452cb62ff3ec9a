"""Keep compiled CUDA kernels in the store that the CPU's builds are in."""

import hashlib
import pickle
from importlib.metadata import version

from numba.cuda import dispatcher

from hmrnn_core.kernels.compile import store

_SOURCES = store.digest_sources(with_cuda=True)


class KernelCache:
    """A numba-cuda dispatcher's cache, for the one kernel that `settings` determine."""

    def __init__(self, settings: tuple[object, ...]) -> None:
        capability = dispatcher.get_current_device().compute_capability
        key = _SOURCES, settings, tuple(capability), version("numba-cuda"), version("numba")
        self._name = f"cuda/{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.pickle"

    def load_overload(self, _: object, context: object) -> object:
        entry = store.read(self._name)
        return entry and dispatcher._Kernel._rebuild(**pickle.loads(entry))  # noqa: SLF001

    def save_overload(self, _: object, kernel: "dispatcher._Kernel") -> None:
        if store.digest_sources(with_cuda=True) == _SOURCES:
            store.keep(self._name, pickle.dumps(kernel._reduce_states()))  # noqa: SLF001
