"""One case from its seed and number, which are all that it depends on besides the layout."""

import warnings

import numpy as np

from tests.fuzz import engine_calls, forcing, numpy_calls, torch_calls
from tests.fuzz.draw import pick

INTERFACES = (numpy_calls, torch_calls, engine_calls)
CHECKS = (*numpy_calls.CHECKS, *torch_calls.CHECKS, *engine_calls.CHECKS)
CHECKS_PER_CASE = 4
DTYPES = ("float64", "float32")


def run_case(seed, number, layout, dtype, checks=CHECKS):
    """Raise if one of the `checks` that the case draws fails. Returns the paths that it took."""
    rng = np.random.default_rng([seed, number])
    taken = set()
    sizes = forcing.LAYOUTS[layout](rng, dtype)
    interface = pick(rng, INTERFACES)
    k, n_symbols, _ = sizes
    longest = pick(rng, (4, 20, 60, 60, 150) if k <= 10 else (4, 30) if k < 40 else (4, 12))
    drawn = rng.permutation(list(interface.CHECKS))[:CHECKS_PER_CASE].tolist()
    subject = interface.prepare(rng, k, n_symbols, longest, np.dtype(dtype))
    with forcing.forced(rng, sizes, taken), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "states .* are identical")
        for name, own_rng in zip(drawn, rng.spawn(len(drawn)), strict=True):
            if name not in checks:
                continue
            try:
                interface.CHECKS[name](subject, own_rng)
            except Exception as error:
                error.add_note(
                    f"python -m tests.fuzz --seed {seed} --first {number} --cases 1 "
                    f"--layouts {layout} --dtypes {dtype} --checks {name}"
                )
                raise
            taken.add(f"check {name}")
    return taken
