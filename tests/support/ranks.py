"""Two processes in a gloo group on loopback, which run whatever a test sends them."""

import multiprocessing
import os
import socket

import torch
import torch.distributed as dist

HANG_SECONDS = 180  # Only there to end a deadlock: far above a test's cold compilation.
LOOPBACK = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))


def _join(store, rank):
    os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=2)


def _outcome(function, arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return error


class Pair:
    """After a hang it is closed, so that the tests that follow fail at once."""

    def __init__(self, store):
        self._pools = [multiprocessing.get_context("spawn").Pool(1) for _ in range(2)]
        self.run(_join, (store, store), (0, 1))

    def outcomes(self, function, *by_rank):
        """What each rank returns or raises. Each of `by_rank` holds an argument for both."""
        calls = [
            pool.apply_async(_outcome, (function, [pair[rank] for pair in by_rank]))
            for rank, pool in enumerate(self._pools)
        ]
        try:
            return [call.get(HANG_SECONDS) for call in calls]
        except multiprocessing.TimeoutError:
            self.close()
            raise

    def run(self, function, *by_rank):
        """What each rank returns."""
        outcomes = self.outcomes(function, *by_rank)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def close(self):
        for pool in self._pools:
            pool.terminate()
