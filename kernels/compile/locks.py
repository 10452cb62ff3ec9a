"""The locks around compiling. A fork takes them all, so that no child inherits work half done."""

import os
import threading

from numba.core.compiler_lock import global_compiler_lock

specialising = threading.Lock()  # held by the background thread for each of its jobs
loading = threading.RLock()  # held while a build is looked up, or a general one is made

if hasattr(os, "register_at_fork"):
    # The last that is registered is taken first. That is the order in which they are nested.
    for _lock in (global_compiler_lock, loading, specialising):
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )
