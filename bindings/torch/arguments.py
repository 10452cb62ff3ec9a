"""Check the tensors that the torch functions are given."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hmrnn_core.batch import Batch
from hmrnn_core.bindings.torch.logs import with_sets
from hmrnn_core.observations import lengths_within
from hmrnn_core.sequences import Sequences, as_sequences

DTYPES = {torch.float64: "float64", torch.float32: "float32"}


def check_alike(**tensors: Any) -> None:
    """Raise unless all are tensors of one supported dtype on one supported device."""
    first = next(iter(tensors))
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} is a {type(tensor).__name__}; give a tensor")
        if tensor.dtype not in DTYPES:
            raise TypeError(f"{name} has dtype {tensor.dtype}; use torch.float64 or torch.float32")
        if tensor.dtype != tensors[first].dtype:
            raise ValueError(
                f"{name} has dtype {tensor.dtype}, but {first} has {tensors[first].dtype}; "
                "convert one with .to()"
            )
        if not tensor.is_cpu:
            raise ValueError(f"{name} is on device {tensor.device}; move it with .cpu()")


def _on_host(given: Any, name: str) -> Any:
    if not isinstance(given, Tensor):
        return given
    if not given.is_cpu:
        raise ValueError(f"{name} is on device {given.device}; move it with .cpu()")
    return (
        given.detach().float().numpy() if given.dtype == torch.bfloat16 else given.detach().numpy()
    )


def _read_observations(observations: Any, lengths: Any) -> Sequences:
    if isinstance(observations, Tensor):
        if observations.ndim != 2:
            raise ValueError(
                f"observations has shape {tuple(observations.shape)}; give (N, T) symbols, or a "
                "Sequences (masks go to Sequences.from_masks)"
            )
        if lengths is None and observations.shape[1] == 1:  # a tensor's first axis is always N
            lengths = np.ones(len(observations), np.int64)
    return as_sequences(_on_host(observations, "observations"), _on_host(lengths, "lengths"))


@lru_cache(maxsize=4)
def _unpadded(n_sequences: int, width: int) -> Batch:
    return Batch(np.full(n_sequences, width), width)


def read_arguments(
    log_initial: Tensor,
    log_transition: Tensor,
    log_emission: Tensor | None,
    observations: Any,
    lengths: Any,
    log_density: Tensor | None,
) -> tuple[Tensor, Batch]:
    """The checked emissions, either (K, C) with the batch's codes or (N, T, K), and the batch."""
    if log_density is None:
        if log_emission is None or observations is None:
            raise ValueError("give log_emission and observations, or log_density")
        check_alike(
            log_initial=log_initial, log_transition=log_transition, log_emission=log_emission
        )
    elif log_emission is not None or observations is not None:
        raise ValueError(
            "log_density replaces log_emission and observations; give one or the other"
        )
    else:
        check_alike(log_initial=log_initial, log_transition=log_transition, log_density=log_density)
    start, moves = log_initial.shape, log_transition.shape
    if len(start) != 1 or not start[0]:
        raise ValueError(f"log_initial has shape {tuple(start)}; give (K,)")
    k = start[0]
    if moves != (k, k):
        ambiguous = "three axes are ambiguous" if len(moves) == 3 else f"log_initial has {k} states"
        raise ValueError(
            f"log_transition has shape {tuple(moves)}; {ambiguous}, so give ({k}, {k})"
        )
    if log_density is not None:
        if log_density.ndim != 3 or log_density.shape[2] != k:
            raise ValueError(f"log_density has shape {tuple(log_density.shape)}; give (N, T, {k})")
        n, width, _ = log_density.shape
        if lengths is None:
            return log_density, _unpadded(n, width)
        return log_density, Batch(
            lengths_within(_on_host(lengths, "lengths"), np.full(n, width)), width
        )
    assert log_emission is not None
    symbols = log_emission.shape
    if len(symbols) != 2 or symbols[0] != k or not symbols[1]:
        raise ValueError(f"log_emission has shape {tuple(symbols)}; give ({k}, C)")
    data = _read_observations(observations, lengths)
    data._check_symbols(symbols[1])
    if data._sets and data._sets.n_sets:
        return with_sets(log_emission, data._sets), data._batch
    return log_emission, data._batch
