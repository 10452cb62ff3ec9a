"""Hidden Markov models on Numba kernels. The torch interface is `hmrnn_core.bindings.torch`."""

from hmrnn_core.fitting import Fit, fit
from hmrnn_core.inference import ImpossibleSequenceError
from hmrnn_core.model import HMM
from hmrnn_core.results import BestPath, Counts, Filtered, Sample
from hmrnn_core.sequences import Sequences

__all__ = [
    "HMM",
    "BestPath",
    "Counts",
    "Filtered",
    "Fit",
    "ImpossibleSequenceError",
    "Sample",
    "Sequences",
    "fit",
]
