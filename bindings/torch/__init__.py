"""The torch interface. It takes log-probabilities, as `ctc_loss` does."""

from hmrnn_core.bindings.torch import distributed
from hmrnn_core.bindings.torch.augmented import AugmentedHMRNN
from hmrnn_core.bindings.torch.block import masked_block
from hmrnn_core.bindings.torch.functions import filter, log_likelihood, smooth, viterbi  # noqa: A004
from hmrnn_core.bindings.torch.logs import safe_log
from hmrnn_core.bindings.torch.modules import HMRNN

__all__ = [
    "HMRNN",
    "AugmentedHMRNN",
    "distributed",
    "filter",
    "log_likelihood",
    "masked_block",
    "safe_log",
    "smooth",
    "viterbi",
]
