"""The torch interface's functions. All take the arguments that `log_likelihood` describes."""

from torch import Tensor

from hmrnn_core.bindings.torch import fused
from hmrnn_core.bindings.torch.arguments import Arguments, TorchData, read_arguments
from hmrnn_core.bindings.torch.modes import is_traced, is_transformed
from hmrnn_core.bindings.torch.operator import sweep
from hmrnn_core.data.forms import Lengths
from hmrnn_core.data.sequences import Sequences
from hmrnn_core.results import BestPath, Filtered, PerStep


def _per_step(padded: Tensor, given: Arguments) -> PerStep:
    """A list if the sequences came as one."""
    data = given.observations
    if not isinstance(data, Sequences) or data.batch.width is not None:
        return padded
    return [
        row[:length] for row, length in zip(padded.unbind(), data.batch.length_list, strict=True)
    ]


def log_likelihood(
    log_initial: Tensor,
    log_transition: Tensor,
    log_emission: Tensor | None = None,
    observations: TorchData | None = None,
    *,
    lengths: Lengths = None,
    log_density: Tensor | None = None,
) -> Tensor:
    """Each sequence's log-likelihood, (N,), with first and second derivatives.

    `log_initial` is (K,) or (N, K). `log_transition`, from row to column, is (K, K) or
    (N or 1, T - 1 or 1, K, K), whose slice t takes step t to t + 1. Give `log_emission`, (K, C) or
    (N, K, C), with `observations`, an (N, T) tensor or a `Sequences`; or give `log_density`,
    (N, T, K). Whatever lies past `lengths` is ignored. A `PackedSequence` may stand for either
    padded tensor with its `lengths`.

    -inf is a structural zero. Nothing need be normalised: the result is the log of the sum over
    all paths. An impossible sequence scores -inf and has gradient 0. One that meets a NaN or +inf
    has the score and gradient NaN.
    """
    given = read_arguments(
        log_initial, log_transition, log_emission, observations, lengths, log_density
    )
    if not (is_traced() or is_transformed()):
        return fused.log_likelihood(given)
    scores: Tensor = sweep("value", *given.as_densities())[0]
    return scores


def filter(  # noqa: A001
    log_initial: Tensor,
    log_transition: Tensor,
    log_emission: Tensor | None = None,
    observations: TorchData | None = None,
    *,
    lengths: Lengths = None,
    log_density: Tensor | None = None,
) -> Filtered:
    """Each step's state given the observations before it and up to it, with first derivatives.

    An impossible sequence's rows are NaN.
    """
    given = read_arguments(
        log_initial, log_transition, log_emission, observations, lengths, log_density
    )
    scores, predicted, filtered = sweep("filter", *given.as_densities())
    return Filtered(scores, _per_step(predicted, given), _per_step(filtered, given))


def smooth(
    log_initial: Tensor,
    log_transition: Tensor,
    log_emission: Tensor | None = None,
    observations: TorchData | None = None,
    *,
    lengths: Lengths = None,
    log_density: Tensor | None = None,
) -> PerStep:
    """Each step's state given its whole sequence, (N, T, K), with first derivatives.

    An impossible sequence's rows are NaN.
    """
    given = read_arguments(
        log_initial, log_transition, log_emission, observations, lengths, log_density
    )
    return _per_step(sweep("smooth", *given.as_densities())[0], given)


def viterbi(
    log_initial: Tensor,
    log_transition: Tensor,
    log_emission: Tensor | None = None,
    observations: TorchData | None = None,
    *,
    lengths: Lengths = None,
    log_density: Tensor | None = None,
) -> BestPath:
    """The most probable path through each sequence; all -1 if it is impossible.

    Its log-probability has the derivatives of that one path's.
    """
    given = read_arguments(
        log_initial, log_transition, log_emission, observations, lengths, log_density
    )
    scores, path = sweep("viterbi", *given.as_densities())
    return BestPath(_per_step(path, given), scores)
