"""`fit` over a process group: each rank keeps its own sequences, and sends only their counts.

Rank 0 alone searches, and sends out each model to be counted. Ranks that each took the same steps
would drift apart: CPUs differ in their last bits, and quasi-Newton steps magnify that every pass.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Unpack

import numpy as np
import torch
import torch.distributed as dist

from hmrnn_core.data.sequences import Data
from hmrnn_core.fitting.fit import search, with_defaults
from hmrnn_core.fitting.objective.communicator import Communicator, Value
from hmrnn_core.fitting.options import Options
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.task import Task
from hmrnn_core.inference.calls import ImpossibleSequenceError
from hmrnn_core.results import Array

# An error is raised on all ranks as the first of these that it is, or else as a RuntimeError.
_KINDS = (ImpossibleSequenceError, ValueError, TypeError, MemoryError)


def _digest(value: object) -> bytes:
    # Adding 0 makes -0.0 the same as 0.0.
    content = (value + 0.0).tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
    return hashlib.sha256(content).digest()


def _portable(error: Exception) -> tuple[type[Exception], str]:
    kind = next((kind for kind in _KINDS if isinstance(error, kind)), None)
    return (kind, str(error)) if kind else (RuntimeError, repr(error))


class TorchCommunicator(Communicator):
    """The ranks of a process group."""

    def __init__(self, group: dist.ProcessGroup | None) -> None:
        if not dist.is_initialized():
            raise RuntimeError("there is no process group; call init_process_group first")
        self._group = group
        self.rank = dist.get_rank(group)
        self.size = dist.get_world_size(group)
        if self.rank < 0:
            raise ValueError("this process is not in group; make this call on its members only")
        self._device = "cpu" if "cpu:" in dist.get_backend_config(group) else "cuda"
        self._led_size = 0  # of the model, while the others wait for this rank's orders

    def __getstate__(self) -> dict[str, object]:
        return {"rank": self.rank, "size": self.size, "_led_size": 0}

    def _own_group(self) -> dist.ProcessGroup | None:
        if not hasattr(self, "_group"):
            raise RuntimeError(
                "a copy of a distributed fit cannot reach the other ranks' data; call "
                "standard_errors(), and its intervals() at each level that you need, on every "
                "rank before copying or saving the fit"
            )
        return self._group

    def all_reduce(self, array: Array) -> Array:
        group = self._own_group()
        total = torch.tensor(array, device=self._device)
        dist.all_reduce(total, group=group)
        return total.cpu().numpy()

    def all_reduce_results(self, work: Callable[[], Array], size: int) -> Array:
        own = np.zeros(1 + size)
        failure = None
        try:
            own[1:] = work()
        except Exception as error:
            failure = error
        return self._all_reduce_unless(failure, own)

    def _all_reduce_unless(self, failure: Exception | None, own: Array) -> Array:
        """The sum of `own[1:]`. Its first entry carries whether any rank has a `failure`."""
        own[0] = failure is not None
        total = self.all_reduce(own)
        if total[0]:
            self._led_size = 0  # the others stop following, as they raise too
            reports = self.all_gather(None if failure is None else _portable(failure))
            rank, (kind, message) = next((n, each) for n, each in enumerate(reports) if each)
            raise kind(f"on rank {rank}, {message}") from failure
        return total[1:]

    @contextmanager
    def together(self) -> Iterator[None]:
        failure = None
        try:
            yield
        except Exception as error:
            failure = error
        self._all_reduce_unless(failure, np.zeros(1))

    def all_gather(self, value: Value) -> list[Value]:
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value, self._own_group())
        return values

    def require_equal(self, settings: dict[str, object]) -> None:
        first, *others = self.all_gather({name: _digest(value) for name, value in settings.items()})
        for rank, other in enumerate(others, 1):
            for name in first:
                if other[name] != first[name]:
                    raise ValueError(
                        f"{name} differs between ranks 0 and {rank}; give every rank the same"
                    )

    def from_leader(self, value: Any = None) -> Any:
        values = [value]
        dist.broadcast_object_list(values, group=self._group, group_src=0)
        return values[0]

    def _order(
        self, size: int, call: str | None = None, arrays: Sequence[Array] = ()
    ) -> tuple[str | None, Sequence[Array]]:
        """Rank 0's `call` and its arguments. The usual one takes a single message."""
        order = np.r_[1.0, arrays[0]] if call == "evaluate" else np.zeros(1 + size)
        sent = torch.tensor(order, device=self._device)
        dist.broadcast(sent, group=self._group, group_src=0)
        order = sent.cpu().numpy()
        return ("evaluate", (order[1:],)) if order[0] else self.from_leader((call, arrays))

    def broadcast(self, call: str, *arrays: Array) -> None:
        if self._led_size:
            self._order(self._led_size, call, arrays)

    @contextmanager
    def leading(self, size: int) -> Iterator[None]:
        self._led_size = size
        failure = None
        try:
            yield
        except Exception as error:
            if not self._led_size:  # it is raised on all already
                raise
            failure = error
        finally:
            self._led_size = 0
        self._order(size)
        self._all_reduce_unless(failure, np.zeros(1))

    def follow(self, size: int, *calls: Callable[..., object]) -> None:
        named = {call.__name__: call for call in calls}
        while True:
            call, arrays = self._order(size)
            if call is None:
                break
            named[call](*arrays)
        self._all_reduce_unless(None, np.zeros(1))


def together(group: dist.ProcessGroup | None = None) -> AbstractContextManager[None]:
    """A block that every rank in `group` enters. If it raises on one, it raises on all.

    The ranks learn of it as they leave the block, so it must not wait for them after a point where
    it can raise: put a `DistributedDataParallel` forward inside it, and backward after it.
    """
    return TorchCommunicator(group).together()


def fit(
    data: Data,
    *,
    group: dist.ProcessGroup | None = None,
    method: str = "auto",
    progress: bool | None = None,
    **options: Unpack[Options],
) -> Fit:
    """`hmrnn_core.fit` on the sequences of all the ranks in `group`, by default the world.

    Every rank calls it with its own `data`, which may be empty, and with the same options, apart
    from `lengths`, `known_states` and `device`. Rank 0's `seed` and `progress` count. All get the
    same fit, and all must call its `standard_errors`, their `intervals`, or `summary` together.
    Bad input on one rank raises on all.
    """
    communicator = TorchCommunicator(group)
    with communicator.together():  # a misspelt option, too
        options = with_defaults(options)
    task = Task(data, communicator, options)
    with communicator.together():
        multistart = task.multistart(method)
    communicator.require_equal({"method": str(method)})
    problem = task.problem
    size = task.space.size
    if communicator.rank > 0:
        communicator.follow(size, problem.evaluate, problem.refuse, task.data_summary.count_windows)
        return Fit(**communicator.from_leader(), _problem=problem)
    with communicator.leading(size):
        found = search(task, multistart, progress)
    communicator.from_leader(
        {name: value for name, value in vars(found).items() if name != "_problem"}
    )
    return found
