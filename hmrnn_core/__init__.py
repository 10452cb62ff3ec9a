"""Hidden Markov models on Numba kernels. The torch interface is `hmrnn_core.bindings.torch`."""

from hmrnn_core.data.sequences import Sequences
from hmrnn_core.fitting.compare import Comparison, compare
from hmrnn_core.fitting.fit import FitInterrupted, fit
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.uncertainty.standard_errors import StandardErrors
from hmrnn_core.inference.calls import ImpossibleSequenceError
from hmrnn_core.model.hmm import HMM
from hmrnn_core.results import BestPath, Counts, Filtered, Forecast, Sample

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
