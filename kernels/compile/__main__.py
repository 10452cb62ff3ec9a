"""Build the general kernels into the package: `python -m hmrnn_core.kernels.compile`.

setup.py runs this for a wheel, and `make kernels` for a checkout. What is built already stays.
"""

import argparse
import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor

from hmrnn_core.kernels.compile import store
from hmrnn_core.kernels.compile.catalog import build_into_package, missing_from_package
from hmrnn_core.kernels.compile.target import host_target, shipped_targets

MOST_WORKERS = 8  # each takes about 400 MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", action="store_true", help="only for this machine's CPU")
    targets = (host_target(),) if parser.parse_args().host else shipped_targets()
    for folder in store.SHIPPED.glob("*"):
        if folder.name != store.VERSION:
            shutil.rmtree(folder)
    if jobs := missing_from_package(targets):
        print(f"building {len(jobs)} kernels for {', '.join(target.cpu for target in targets)}")
        n_workers = min(os.cpu_count() or 1, MOST_WORKERS)
        with ProcessPoolExecutor(n_workers, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(build_into_package, jobs))


if __name__ == "__main__":
    main()
