"""Logarithms whose gradients stay finite at structural zeros."""

import torch
from torch import Tensor

from hmrnn_core.bindings.torch.modes import kept_for_codes
from hmrnn_core.data.batch import Codes
from hmrnn_core.data.masks import SymbolSets


def safe_log(p: Tensor) -> Tensor:
    """`p.log()`, but with gradient 0 where `p` is 0, in place of NaN."""
    zero = p == 0
    return p.masked_fill(zero, 1).log().masked_fill(zero, -torch.inf)


def _upload(sets: SymbolSets, device: torch.device, codes: Codes) -> Tensor:
    """The owners and members, which are copied to each device once."""

    def copy() -> Tensor:
        return torch.stack([torch.as_tensor(a, device=device) for a in (sets.owners, sets.members)])

    return kept_for_codes(codes, "sets", device, copy)


def with_sets(log_emission: Tensor, sets: SymbolSets, codes: Codes) -> Tensor:
    """`log_emission` with a further column for each set: the log of its members' sum."""
    owners, members = _upload(sets, log_emission.device, codes)
    # Indexing float64 along the first axis adds in a fixed order on every device, both ways.
    terms = log_emission.double().movedim(-1, 0)[members]
    zeros = terms.new_zeros((sets.n_sets, *terms.shape[1:]))
    places = owners.view(-1, *[1] * (terms.ndim - 1)).expand_as(terms)
    peaks = zeros.scatter_reduce(0, places, terms.detach(), "amax", include_self=False)
    peaks = peaks.nan_to_num(neginf=0.0)
    sums = zeros.index_put((owners,), (terms - peaks[owners]).exp(), accumulate=True)
    columns = (safe_log(sums) + peaks).movedim(0, -1).to(log_emission.dtype)
    return torch.cat([log_emission, columns], dim=-1)
