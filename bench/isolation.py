"""Fresh processes for measurements."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor


def fresh_process(**environment: str) -> ProcessPoolExecutor:
    """One new interpreter, which inherits no thread pool and no memory.

    A library's idle threads spin for a while after each call, and slow whatever is timed next.
    `environment` is set before a job's modules are imported.
    """
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set, (environment,))


def _set(environment: dict[str, str]) -> None:
    os.environ.update(environment)
