"""Logarithms whose gradients stay finite at structural zeros."""

import torch
from torch import Tensor

from hmrnn_core.masks import SymbolSets


def safe_log(p: Tensor) -> Tensor:
    """`p.log()`, but with gradient 0 where `p` is 0, in place of NaN."""
    zero = p == 0
    return p.masked_fill(zero, 1).log().masked_fill(zero, -torch.inf)


def with_sets(log_emission: Tensor, sets: SymbolSets) -> Tensor:
    """`log_emission` with a further column for each set: the log of its members' sum."""
    owners, members = (torch.as_tensor(a, device=log_emission.device) for a in sets[2:])
    terms = log_emission[..., members]
    zeros = terms.new_zeros((*terms.shape[:-1], sets.n_sets))
    peaks = zeros.scatter_reduce(
        -1, owners.expand_as(terms), terms.detach(), "amax", include_self=False
    )
    peaks = peaks.nan_to_num(neginf=0.0)
    sums = zeros.index_add(-1, owners, (terms - peaks[..., owners]).exp())
    return torch.cat([log_emission, safe_log(sums) + peaks], dim=-1)
