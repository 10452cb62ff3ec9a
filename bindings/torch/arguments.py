"""Check the tensors that the torch functions are given."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from hmrnn_core.bindings.torch import modes, symbols
from hmrnn_core.bindings.torch.devices import DTYPES, engine_for
from hmrnn_core.bindings.torch.logs import with_sets
from hmrnn_core.data.forms import Lengths
from hmrnn_core.data.sequences import Data, Sequences, as_sequences, check_symbols
from hmrnn_core.data.values import read_lengths

TorchData = Tensor | PackedSequence | Data  # what `observations` may be

_HALVES = (torch.float16, torch.bfloat16)


def check_alike(**tensors: Tensor) -> list[Tensor]:
    """The tensors, which must share a dtype and a device. Half precision becomes float32."""
    first = next(iter(tensors))
    checked = []
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} is a {type(tensor).__name__}; give a tensor")
        checked.append(tensor.float() if tensor.dtype in _HALVES else tensor)
        if checked[-1].dtype not in DTYPES:
            raise TypeError(f"{name} has dtype {tensor.dtype}; use a floating-point one")
        if checked[-1].dtype != checked[0].dtype:
            raise ValueError(
                f"{name} has dtype {tensor.dtype}, but {first} has {tensors[first].dtype}; "
                "convert one with .to()"
            )
        check_device(name, tensor, first, checked[0])
    if not (checked[0].is_cpu or checked[0].is_cuda):
        raise ValueError(f"{first} is on device {checked[0].device}; use the CPU or CUDA")
    return checked


def check_device(name: str, tensor: Tensor, other_name: str, other: Tensor) -> None:
    if not (tensor.is_cpu and other.is_cpu) and tensor.device != other.device:
        raise ValueError(
            f"{name} is on device {tensor.device}, but {other_name} is on {other.device}; "
            "move one with .to()"
        )


class Arguments(NamedTuple):
    """Arguments whose shapes have been checked, but not yet their values."""

    initial: Tensor
    transition: Tensor
    emitted: Tensor  # log_emission, or log_density if there are no observations
    observations: Tensor | Sequences | None
    lengths: Lengths

    def as_densities(self) -> tuple[Tensor | None, Tensor, Tensor, Tensor]:
        """The lengths, the chain's two tensors, and (N, T, K) log-densities."""
        initial, transition, density, observations, lengths = self
        if lengths is not None and not isinstance(lengths, Tensor):
            if torch.compiler.is_compiling():
                lengths = torch.as_tensor(lengths, device="cpu")
            else:
                lengths = torch.from_numpy(read_lengths(lengths))
        if isinstance(observations, Sequences):
            batch = observations.batch
            density = symbols.look_up(
                density, symbols.codes_of_batch(batch, observations.codes, density.device)
            )
            if batch.n_steps < density.shape[0] * density.shape[1]:
                lengths = torch.from_numpy(batch.lengths)
        elif observations is not None:
            codes = symbols.codes_of_tensor(observations.detach(), lengths, density.shape[-1])
            density = symbols.look_up(density, codes)
        if transition.ndim == 4 and transition.shape[1] == 0:  # no sequence makes a transition
            transition = transition.sum(1, keepdim=True)
        return lengths, initial, transition, density


def _check_shapes(initial: Tensor, transition: Tensor, n: int, width: int) -> None:
    start = tuple(initial.shape)
    shape = tuple(transition.shape)
    k = initial.shape[-1]
    if start not in ((k,), (n, k)):
        raise ValueError(
            f"log_initial has shape {start}; for {n} sequences give ({k},) or ({n}, {k})"
        )
    varies = len(shape) == 4 and shape[0] in (n, 1) and shape[1] in (max(width - 1, 0), 1)
    if shape[-2:] != (k, k) or not (varies or len(shape) == 2):
        ambiguous = "three axes are ambiguous, so " if len(shape) == 3 else ""
        raise ValueError(
            f"log_transition has shape {shape}; {ambiguous}give ({k}, {k}) or "
            f"({n} or 1, {max(width - 1, 0)} or 1, {k}, {k})"
        )


def _unpack(name: str, given: Any, lengths: Lengths) -> tuple[Any, Any]:
    """A `PackedSequence` as a padded tensor and its lengths; anything else as it is."""
    if not isinstance(given, PackedSequence):
        return given, lengths
    if lengths is not None:
        raise ValueError(
            f"{name} is a PackedSequence, which has its own lengths; leave the lengths argument out"
        )
    return pad_packed_sequence(given, batch_first=True)


def _read_observations(
    observations: TorchData, lengths: Lengths, emission: Tensor
) -> tuple[Any, ...]:
    """The emissions, the observations, their lengths, N and T."""
    if isinstance(observations, Tensor):
        if observations.ndim != 2 or observations.is_complex():
            raise ValueError(
                f"observations has shape {tuple(observations.shape)} and dtype "
                f"{observations.dtype}; give (N, T) symbols, or a Sequences (which takes masks)"
            )
        check_device("observations", observations, "log_emission", emission)
        return emission, observations, lengths, *observations.shape
    data = observations
    if not isinstance(data, Sequences) or lengths is not None:
        data = modes.untraced(as_sequences)(observations, symbols.on_host(lengths))
        if data.labels:  # they would be numbered by what happens to occur
            raise TypeError(
                "observations holds text; give a network labels=, or give a function "
                "Sequences(observations, labels=...) in the order of log_emission's columns"
            )
    if not torch.compiler.is_compiling():
        engine_for(emission.device).keep(data)
    check_symbols(data, emission.shape[-1])
    if data.sets is not None and data.sets.n_sets:
        emission = with_sets(emission, data.sets, data.codes)
    return emission, data, None, data.batch.size, data.batch.padded_width


def read_arguments(
    log_initial: Tensor,
    log_transition: Tensor,
    log_emission: Tensor | None,
    observations: TorchData | None,
    lengths: Lengths,
    log_density: Tensor | None,
) -> Arguments:
    modes.refuse_jit_trace()
    if log_density is not None and (log_emission is not None or observations is not None):
        raise ValueError(
            "log_density replaces log_emission and observations; give one or the other"
        )
    if log_density is None and (log_emission is None or observations is None):
        raise ValueError("give log_emission and observations, or log_density")
    observations, lengths = _unpack("observations", observations, lengths)
    log_density, lengths = _unpack("log_density", log_density, lengths)
    named = {"log_emission": log_emission} if log_density is None else {"log_density": log_density}
    initial, transition, emitted = check_alike(
        log_initial=log_initial, log_transition=log_transition, **named
    )
    if initial.ndim not in (1, 2) or not initial.shape[-1]:
        raise ValueError(f"log_initial has shape {tuple(initial.shape)}; give (K,) or (N, K)")
    k = initial.shape[-1]
    shape = tuple(emitted.shape)
    if log_density is not None:
        if len(shape) != 3 or shape[2] != k:
            raise ValueError(
                f"log_density has shape {shape}; log_initial has {k} states, so give (N, T, {k})"
            )
        n, width, _ = shape
    else:
        if len(shape) not in (2, 3) or shape[-2] != k or not shape[-1]:
            raise ValueError(
                f"log_emission has shape {shape}; log_initial has {k} states, so give "
                f"({k}, C) or (N, {k}, C)"
            )
        emitted, observations, lengths, n, width = _read_observations(
            observations, lengths, emitted
        )
        if shape[:-2] not in ((), (n,)):
            raise ValueError(f"log_emission has shape {shape}, but there are {n} sequences")
    _check_shapes(initial, transition, n, width)
    return Arguments(initial, transition, emitted, observations, lengths)
