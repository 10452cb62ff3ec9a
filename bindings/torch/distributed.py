"""`fit` over a process group: each rank keeps its own sequences, and only counts are sent."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from hmrnn_core.fitting.fit import search
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.task import Task
from hmrnn_core.fitting.team import Team
from hmrnn_core.inference import ImpossibleSequenceError
from hmrnn_core.results import Array

# An error reaches the other ranks as the first of these that it is.
_KINDS = (ImpossibleSequenceError, ValueError, TypeError, MemoryError, Exception)


class Group(Team):
    def __init__(self, group: Any) -> None:
        if not dist.is_initialized():
            raise RuntimeError("there is no process group; call init_process_group first")
        self._group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        if self.rank < 0:
            raise ValueError("this process is not in group; call fit on its members only")
        self._device = "cuda" if dist.get_backend(group) == "nccl" else "cpu"

    def __getstate__(self) -> dict[str, Any]:
        return {"rank": self.rank, "size": self.size}

    def _own_group(self) -> Any:
        if not hasattr(self, "_group"):
            raise RuntimeError(
                "a copy of a distributed fit cannot reach the other ranks' data; call "
                "standard_errors() on every rank before copying or saving the fit"
            )
        return self._group

    def add_up(self, array: Array) -> Array:
        group = self._own_group()
        total = torch.tensor(array, device=self._device)
        dist.all_reduce(total, group=group)
        return total.cpu().numpy()

    def add_up_results(self, work: Callable[[], Array], size: int) -> Array:
        own, failure = np.zeros(size + 1), None
        try:
            own[1:] = work()
        except Exception as error:
            own[0], failure = 1, error
        total = self.add_up(own)
        if total[0]:
            self._raise_on_all(failure)
        return total[1:]

    def gather(self, value: Any) -> list[Any]:
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value, self._own_group())
        return values

    def agree(self, rng: np.random.Generator, settings: dict[str, Any]) -> np.random.Generator:
        digests = {
            name: hashlib.sha256(pickle.dumps(np.array(value).tolist())).digest()
            for name, value in settings.items()
        }
        (first, first_rng), *others = self.gather((digests, rng))
        for rank, (other, _) in enumerate(others, 1):
            for name in first:
                if other[name] != first[name]:
                    raise ValueError(
                        f"{name} differs between ranks 0 and {rank}; give all the same"
                    )
        return rng if self.rank == 0 else first_rng

    def _raise_on_all(self, failure: Exception | None) -> None:
        kind = next((kind for kind in _KINDS if isinstance(failure, kind)), None)
        for rank, (found, message) in enumerate(self.gather((kind, str(failure)))):
            if found:
                kind = RuntimeError if found is Exception else found
                raise kind(f"on rank {rank}, {message}") from failure

    @contextmanager
    def together(self) -> Iterator[None]:
        failure = None
        try:
            yield
        except Exception as error:
            failure = error
        self._raise_on_all(failure)


def fit(
    data: Any,
    *,
    group: Any = None,
    method: str = "auto",
    progress: bool | None = None,
    **options: Any,
) -> Fit:
    """`hmrnn_core.fit` on the sequences of all the ranks in `group`, by default the world.

    Every rank calls it with its own `data`, which may be empty, and with the same options, apart
    from `lengths`, `known_states` and `device`. Rank 0's `seed` counts. All get the same fit, and
    all must call its `standard_errors` or `summary` together. Bad input on one raises on all.
    """
    team = Group(group)
    with team.together():  # a misspelt option, too
        inspect.signature(Task).bind(data, team, **options)
    task = Task(data, team, **options)
    with team.together():
        race = task.race(method)
    team.agree(np.random.default_rng(0), {"method": method})
    return search(task, race, progress if team.rank == 0 else False)
