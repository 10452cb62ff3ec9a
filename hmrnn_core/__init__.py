"""Hidden Markov models on Numba kernels. The torch interface is `hmrnn_core.bindings.torch`."""

from hmrnn_core.fitting.compare import Comparison, compare
from hmrnn_core.fitting.errors import StandardErrors
from hmrnn_core.fitting.fit import FitInterrupted, fit
from hmrnn_core.fitting.result import Fit
from hmrnn_core.inference import ImpossibleSequenceError
from hmrnn_core.model import HMM
from hmrnn_core.results import BestPath, Counts, Filtered, Forecast, Sample
from hmrnn_core.sequences import Sequences

__all__ = [
    "HMM",
    "BestPath",
    "Comparison",
    "Counts",
    "Filtered",
    "Fit",
    "FitInterrupted",
    "Forecast",
    "ImpossibleSequenceError",
    "Sample",
    "Sequences",
    "StandardErrors",
    "compare",
    "fit",
]
