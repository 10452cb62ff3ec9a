"""Fresh processes for measurements."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor


def fresh_process() -> ProcessPoolExecutor:
    """One new interpreter, which inherits no thread pool and no memory.

    A library's idle threads spin for a while after each call, and slow whatever is timed next.
    """
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))
