"""Logarithms whose gradients stay finite at structural zeros."""

from typing import Any

import torch
from torch import Tensor

from hmrnn_core.bindings.torch.modes import is_transformed
from hmrnn_core.masks import SymbolSets


def safe_log(p: Tensor) -> Tensor:
    """`p.log()`, but with gradient 0 where `p` is 0, in place of NaN."""
    zero = p == 0
    return p.masked_fill(zero, 1).log().masked_fill(zero, -torch.inf)


def _upload(sets: SymbolSets, device: torch.device, cache: dict[Any, Any]) -> list[Tensor]:
    """The owners and members, which are copied to each device once."""
    if torch.compiler.is_compiling() or is_transformed():  # what these make cannot be kept
        return [torch.as_tensor(a, device=device) for a in sets[2:]]
    key = "sets", device
    if key not in cache:
        with torch.inference_mode(False):
            cache[key] = [torch.as_tensor(a, device=device) for a in sets[2:]]
    found: list[Tensor] = cache[key]
    return found


def with_sets(log_emission: Tensor, sets: SymbolSets, cache: dict[Any, Any]) -> Tensor:
    """`log_emission` with a further column for each set: the log of its members' sum."""
    owners, members = _upload(sets, log_emission.device, cache)
    terms = log_emission[..., members]
    zeros = terms.new_zeros((*terms.shape[:-1], sets.n_sets))
    peaks = zeros.scatter_reduce(
        -1, owners.expand_as(terms), terms.detach(), "amax", include_self=False
    )
    peaks = peaks.nan_to_num(neginf=0.0)
    sums = zeros.index_add(-1, owners, (terms - peaks[..., owners]).exp())
    return torch.cat([log_emission, safe_log(sums) + peaks], dim=-1)
