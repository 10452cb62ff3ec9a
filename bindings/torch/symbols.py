"""Observations as tensors of codes, and their emissions as log-densities."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmrnn_core.bindings.torch import devices
from hmrnn_core.bindings.torch.modes import (
    OPERATOR_TAGS,
    is_traced,
    is_transformed,
    join_lengths,
    kept_for_batch,
    kept_for_codes,
    needs_operator,
    with_batch_axis,
)
from hmrnn_core.data import contents
from hmrnn_core.data.batch import MISSING_CODE, SPARE_CODES, Batch, Codes
from hmrnn_core.data.observations import padded_batch, padded_rows
from hmrnn_core.data.sequences import Sequences, check_symbols
from hmrnn_core.data.values import as_numbers


def on_host(given: Any) -> Any:
    """A tensor as an array; anything else as it is."""
    if not isinstance(given, Tensor):
        return given
    return (given.float() if given.dtype == torch.bfloat16 else given).numpy(force=True)


def batch_for(lengths: Any, n_sequences: int, width: int) -> Batch:
    """The batch of a padded tensor, with `lengths` checked."""
    return padded_batch(on_host(lengths), n_sequences, width)


def real_steps(batch: Batch, device: torch.device) -> Tensor:
    """Where the steps that are not padding are in a flattened (N, T) tensor."""

    def find() -> Tensor:
        inside = np.arange(batch.padded_width) < batch.lengths[:, None]
        return torch.from_numpy(np.flatnonzero(inside)).to(device)

    return kept_for_batch(batch, "real steps", device, find)


def _checked(observations: Tensor, batch: Batch, n_symbols: int) -> Sequences:
    rows = padded_rows(as_numbers(on_host(observations), "observations"), batch)
    data = Sequences(contents.pack(rows))
    check_symbols(data, n_symbols)
    return data


def _flat_codes(observations: Tensor, batch: Batch, n_symbols: int) -> Tensor:
    """On a GPU, the real steps' codes. Where no error can be raised, a bad one is n_symbols + 1."""
    values = observations.flatten()
    if batch.n_steps < len(values):
        values = values[real_steps(batch, values.device)]
    codes = values.double().nan_to_num(-1.0, -2.0, -2.0) + 1
    valid = (codes >= 0) & (codes <= n_symbols) & (codes == codes.floor())
    if devices.engine_for(values.device).may_wait and not valid.all():
        _checked(observations, batch, n_symbols)  # raises
    return codes.where(valid, n_symbols + 1).int()


def pack(observations: Tensor, batch: Batch, n_symbols: int) -> Codes:
    """Checked codes, on the observations' device."""
    if devices.engine_for(observations.device).is_synchronous:
        return _checked(observations, batch, n_symbols).codes
    return Codes(functional.pad(_flat_codes(observations, batch, n_symbols), (0, SPARE_CODES)))


def pad_codes(flat: Tensor, batch: Batch, width: int) -> Tensor:
    """Codes that follow each other as an (N, T) tensor."""
    flat = flat[: batch.n_steps].long()
    if batch.n_steps < batch.size * width:
        padding = flat.new_full((batch.size * width,), MISSING_CODE)
        flat = padding.index_copy_(0, real_steps(batch, flat.device), flat)
    return flat.view(batch.size, width)


def _codes_of_tensor(observations: Tensor, lengths: Tensor | None, n_symbols: int) -> Tensor:
    batch = batch_for(lengths, *observations.shape)
    flat = devices.to_tensor(pack(observations, batch, n_symbols).flat)
    return pad_codes(flat, batch, observations.shape[1])


codes_operator = torch.library.custom_op(
    "hmrnn::codes", _codes_of_tensor, mutates_args=(), tags=OPERATOR_TAGS
)


def codes_of_tensor(observations: Tensor, lengths: Tensor | None, n_symbols: int) -> Tensor:
    """The (N, T) codes of an (N, T) tensor of symbols."""
    run = codes_operator if needs_operator(observations) else _codes_of_tensor
    return run(observations, lengths, n_symbols)


@codes_operator.register_fake
def _(observations: Tensor, _: Tensor | None, __: int) -> Tensor:
    return observations.new_empty(observations.shape, dtype=torch.int64)


@codes_operator.register_vmap
def _(info: Any, axes: Any, observations: Tensor, lengths: Tensor | None, n_symbols: int) -> Any:
    stacked = with_batch_axis(observations, axes[0], info.batch_size)
    if lengths is not None:
        lengths = join_lengths(with_batch_axis(lengths, axes[1], info.batch_size))
    return codes_operator(stacked.flatten(0, 1), lengths, n_symbols).view(stacked.shape), 0


def codes_of_batch(batch: Batch, codes: Codes, device: torch.device) -> Tensor:
    """The (N, T) codes of sequences that are already packed."""
    width = batch.padded_width
    if is_traced() or is_transformed():
        # What is made while tracing or transforming cannot be kept.
        steps = torch.arange(width, device="cpu")
        flat = torch.from_numpy(codes.flat)
        inside = steps < torch.from_numpy(batch.lengths)[:, None]
        at = (torch.from_numpy(batch.offsets)[:-1, None] + steps) * inside
        return (flat[at] * inside).to(device, torch.int64)

    def pad() -> Tensor:
        return pad_codes(torch.as_tensor(codes.flat, device=device), batch, width)

    return kept_for_codes(codes, "padded", device, pad)


def look_up(log_emission: Tensor, codes: Tensor) -> Tensor:
    """The (N, T, K) log-densities of `codes` under a (K, C) or (N, K, C) `log_emission`.

    The table is float64 so that its gradient, a sum over every step, is too.
    """
    table = functional.pad(log_emission.double().mT, (0, 0, 1, 0))
    table = functional.pad(table, (0, 0, 0, 1), value=torch.nan)
    n, width = codes.shape
    k = table.shape[-1]
    if not table.is_cpu:  # there, the gradients of gather and embedding add in no fixed order
        if table.ndim == 3:
            codes = codes + table.shape[1] * torch.arange(n, device=codes.device)[:, None]
        density = table.flatten(0, -2)[codes]
    elif table.ndim == 3:
        density = table.gather(1, codes[..., None].expand(n, width, k))
    else:
        density = table.gather(0, codes.reshape(-1, 1).expand(-1, k)).view(n, width, k)
    return density.to(log_emission.dtype)
