"""The weights of a `Sequences`, in a module's loss."""

import torch
from torch import Tensor

from hmrnn_core.bindings.torch.arguments import TorchData
from hmrnn_core.bindings.torch.modes import kept_for_codes
from hmrnn_core.data.sequences import Sequences


def read_weighted(
    weighted: bool | None, observations: TorchData, device: torch.device
) -> Tensor | None:
    """The weights that the call asks for, in float64; None if every sequence counts once."""
    if weighted is not None and not isinstance(weighted, bool):
        raise TypeError(
            f"weighted is a {type(weighted).__name__}; give True or False, and the weights "
            "themselves as Sequences(observations, weights=...)"
        )
    if not isinstance(observations, Sequences) or observations.raw_weights is None:
        return None
    if weighted is None:
        raise ValueError(
            "observations has weights; pass weighted=True to multiply each sequence's loss by its "
            "weight, as fit does, or weighted=False for the losses as they are"
        )
    if not weighted:
        return None

    def upload() -> Tensor:
        return torch.as_tensor(observations.raw_weights, device=device)

    return kept_for_codes(observations.codes, "weights", device, upload)


def apply_weights(losses: Tensor, weights: Tensor | None) -> Tensor:
    """A sequence of weight 0 is left out, even if it is impossible."""
    if weights is None:
        return losses
    return (losses.where(weights > 0, 0) * weights).to(losses.dtype)
