"""Tables 1 and 2 of the paper: fits to 426 patients of the Alzheimer's Disease Neuroimaging
Initiative. Rows are as printed, so some do not quite sum to 1."""

from typing import Any, NamedTuple


class Column(NamedTuple):
    """One fitted model."""

    initial: Any
    transition: Any
    emission: Any
    log_likelihood: float  # of the observations
    seconds: float
    head_log_likelihood: float | None = None


PATIENTS_BY_VISITS = {3: 91, 4: 106, 5: 229}
MODELS = ("HMM", "HMRNN", "Augmented")
TABLES = {
    "FAQ": (
        Column(
            (0.909, 0.091),
            ((0.918, 0.082), (0.030, 0.970)),
            ((0.981, 0.019), (0.037, 0.963)),
            -905.32,
            2.16,
        ),
        Column(
            (0.912, 0.088),
            ((0.923, 0.076), (0.014, 0.986)),
            ((0.969, 0.031), (0.037, 0.963)),
            -899.84,
            2.73,
        ),
        Column(
            (0.946, 0.054),
            ((0.918, 0.082), (0.007, 0.993)),
            ((0.982, 0.018), (0.056, 0.944)),
            -861.71,
            13.54,
        ),
    ),
    "MMSE": (
        Column(
            (0.727, 0.271, 0.002),
            ((0.898, 0.080, 0.022), (0.059, 0.630, 0.311), (0.000, 0.016, 0.984)),
            ((0.939, 0.060, 0.001), (0.175, 0.819, 0.006), (0.004, 0.160, 0.836)),
            -1545.52,
            2.89,
        ),
        Column(
            (0.730, 0.269, 0.001),
            ((0.900, 0.085, 0.015), (0.077, 0.617, 0.305), (0.002, 0.027, 0.971)),
            ((0.927, 0.057, 0.016), (0.144, 0.835, 0.021), (0.014, 0.142, 0.844)),
            -1549.51,
            5.18,
        ),
        Column(
            (0.667, 0.333, 0.000),
            ((0.970, 0.028, 0.002), (0.006, 0.667, 0.327), (0.000, 0.003, 0.997)),
            ((0.930, 0.067, 0.003), (0.449, 0.548, 0.003), (0.005, 0.308, 0.687)),
            -1353.16,
            15.24,
        ),
    ),
}
