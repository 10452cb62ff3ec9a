"""Test inputs as plain data, for any back end: hard cases, long cases and seeded random models."""

from dataclasses import dataclass, replace

import numpy as np

IDENTITY = ((1, 0), (0, 1))
STICKY = ((0.9, 0.1), (0.1, 0.9))
EVEN = (0.5, 0.5)
# Each of these is (initial, transition, emission).
SMALL = ((0.6, 0.4), ((0.7, 0.3), (0.2, 0.8)), ((0.9, 0.1), (0.2, 0.8)))
PROGRESSIVE = ((1, 0), ((0.99, 0.01), (0, 1)), ((0.95, 0.05), (0.05, 0.95)))
FROZEN = (EVEN, IDENTITY, STICKY)
NEVER_EMITS_TWO = (*SMALL[:2], ((0.9, 0.1, 0), (0.2, 0.8, 0)))

# Empty and one-step rows, lengths around vector widths, and a count that fills no vector evenly.
RAGGED = (5, 0, 1, 33, 2, 17, 64, 1, 8, 0, 130, 3, 16, 9, 65, 7, 31, 4, 257)
KINDS = ("mixing", "zeros", "extreme", "sticky", "left_to_right")


@dataclass(frozen=True, eq=False)
class Case:
    """A model with sequences of symbols (T,) or masks (T, C), and any known log-likelihoods."""

    initial: np.ndarray
    transition: np.ndarray
    emission: np.ndarray
    sequences: list
    log_likelihood: tuple | None = None

    @property
    def parameters(self):
        return self.initial, self.transition, self.emission

    @property
    def lengths(self):
        return [len(sequence) for sequence in self.sequences]


@dataclass(frozen=True, eq=False)
class DensityCase:
    """A chain with a (T, K) array of log-densities for each sequence."""

    initial: np.ndarray
    transition: np.ndarray
    log_densities: list
    log_likelihood: tuple | None = None


def symbols(text):
    """Read "0x3 1" as 0, 0, 0, 1."""
    runs = [word.partition("x") for word in text.split()]
    return np.array([int(symbol) for symbol, _, n in runs for _ in range(int(n or 1))], np.int64)


def case(parameters, *sequences, log_likelihood=None):
    sequences = [symbols(each) if isinstance(each, str) else each for each in sequences]
    return Case(*(np.array(each, float) for each in parameters), sequences, log_likelihood)


def rounded(source, dtype):
    """The case in `dtype`. An entry too small for it moves to the same place in its range."""
    smallest = float(np.finfo(dtype).tiny)
    power = np.log(smallest) / np.log(np.finfo(np.float64).tiny)
    initial, transition, emission = (
        np.where(each < smallest, each**power, each).astype(dtype) for each in source.parameters
    )
    return Case(initial, transition, emission, source.sequences)


def pad(rows, fill, width=None):
    """Stack rows of different lengths along a new first axis."""
    width = max(map(len, rows)) if width is None else width
    padded = np.full((len(rows), width, *rows[0].shape[1:]), fill, rows[0].dtype)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def _bottleneck(e):
    return (1, 0), ((1, e), (0, 1)), ((1, e, 0), (0, e, 1))


def _sharp(e):
    return (1 - e, e), (e, 1 - e)


def _gaussian(initial, transition, means, sd, values, log_likelihood):
    z = (np.array(values, float)[:, None] - means) / sd
    log_density = -0.5 * z**2 - np.log(sd * np.sqrt(2 * np.pi))
    chain = (np.array(initial, float), np.array(transition, float))
    return DensityCase(*chain, [log_density], (log_likelihood,))


HARD = {
    "lost_state_revives": case(PROGRESSIVE, "1x300 0x900", log_likelihood=(-956.93343838,)),
    "lost_state_revives_early": case(PROGRESSIVE, "1x50 0x150", log_likelihood=(-159.48006335,)),
    "lost_in_both_directions": case(FROZEN, "0x370 1x900 0x370", log_likelihood=(-1799.43058009,)),
    # State 1 rests on its floor, leads from there for a few steps, and then loses for good.
    "floored_state_leads_and_loses": case((EVEN, IDENTITY, _sharp(1e-20)), "0x21 1x12 0x27"),
    "floored_state_leads_and_loses_early": case((EVEN, IDENTITY, _sharp(1e-4)), "0x10 1x7 0x23"),
    "only_filtering_at_risk": case(FROZEN, "0x400 1x200 0x400"),
    "unreachable_state_fits_best": case(
        ((1, 0), IDENTITY, STICKY), "1x1000", log_likelihood=(-2302.58509299,)
    ),
    "underflow_within_one_step": case(
        _bottleneck(1e-200), "0 1 2", log_likelihood=(-920.34089002,)
    ),
    "subnormal_parameters": case(_bottleneck(1e-320), "0 1 2", "0 2", "1"),
    # The trailing state is subnormal at the turn, so it loses digits without reaching zero.
    "nearly_lost": case(FROZEN, *(f"0x{n} 1x{n}" for n in (38, 42, 46, 320, 330, 336))),
    "lost_among_healthy": case(
        PROGRESSIVE, *["0x20 1x9"] * 9, "1x300 0x900", "", "0x700", "1x50 -1x3 0x150", "1"
    ),
    "one_step": case(SMALL, "0", log_likelihood=(np.log(0.62),)),
    "no_steps": case(SMALL, "", "", log_likelihood=(0, 0)),
    "missed_visit": case(SMALL, "0 -1 1", log_likelihood=(-1.30453006,)),
    "every_visit_missed": case(SMALL, "-1x5", log_likelihood=(0,)),
    "two_lengths": case(SMALL, "0 1", "1", log_likelihood=(-1.51321905, -0.96758403)),
    "causal_filtering": case(SMALL, "0 1 1"),
}

HARD_DENSITIES = {
    "outlier": _gaussian(EVEN, STICKY, (0, 5), 1, (0, 60, 5), -1518.35787444),
    "best_density_unreachable": _gaussian(
        (1, 0), (EVEN, (0, 1)), (0, 50), 1, (50, 50), -1252.53102425
    ),
    "densities_above_one": _gaussian(EVEN, STICKY, (0, 0), 0.001, (0,) * 200, 1197.76334916),
}

# Each case comes with the place where its first impossible sequence fails.
IMPOSSIBLE = {
    "forbidden_transition": (
        case(((1, 0), IDENTITY, IDENTITY), "0 1", "0 0", log_likelihood=(-np.inf, 0)),
        "sequence 0, step 1",
    ),
    "forbidden_start": (case(((1, 0), STICKY, IDENTITY), "0 1", "1 0"), "sequence 1, step 0"),
    "symbol_never_emitted": (case(NEVER_EMITS_TWO, "0 1", "0 2", "1x40"), "sequence 1, step 1"),
    "after_an_underflow": (
        case(_bottleneck(1e-200), "0 1 2", "0", "0 1 2 2 0 1"),
        "sequence 2, step 4",
    ),
}


def random_parameters(kind, n_states, n_symbols, rng):
    shapes = [(n_states,), (n_states, n_states), (n_states, n_symbols)]
    arrays = initial, transition, _ = [rng.uniform(0.05, 1, shape) for shape in shapes]
    if kind in ("zeros", "extreme"):
        for array in arrays:
            small = (rng.random(array.shape) < 0.6) & (array < array.max(-1, keepdims=True))
            array[small] = 0 if kind == "zeros" else 10 ** rng.uniform(-210, -150, small.sum())
    elif kind == "sticky":
        transition[:] = 1e-7 * transition + np.eye(n_states)
    elif kind == "left_to_right":
        initial[1:] = 0
        transition[:] = np.triu(transition) + 20 * np.eye(n_states)
    elif kind != "mixing":
        raise ValueError(f"unknown kind {kind!r}")
    return [array / array.sum(-1, keepdims=True) for array in arrays]


def possible_sequence(parameters, n_steps, rng, missing=0.0):
    """A sequence that the model allows, blind to its probabilities so that tiny ones get used."""
    initial, transition, emission = (np.asarray(each) for each in parameters)
    successors = [np.flatnonzero(row) for row in transition]
    emitted = [np.flatnonzero(row) for row in emission]
    state = rng.choice(np.flatnonzero(initial))
    sequence = np.empty(n_steps, np.int64)
    for t, (symbol, stay, move) in enumerate(rng.random((n_steps, 3)).tolist()):
        sequence[t] = emitted[state][int(symbol * len(emitted[state]))]
        if stay > 0.8 or transition[state, state] == 0:
            state = successors[state][int(move * len(successors[state]))]
    sequence[rng.random(n_steps) < missing] = -1
    return sequence


def random_case(kind="mixing", n_states=2, n_symbols=3, *, lengths=RAGGED, missing=0.1, seed=0):
    rng = np.random.default_rng([seed, KINDS.index(kind), n_states, n_symbols])
    parameters = random_parameters(kind, n_states, n_symbols, rng)
    return Case(*parameters, [possible_sequence(parameters, n, rng, missing) for n in lengths])


def with_masks(source, seed=0):
    """The case with each symbol widened to a random set of symbols that holds it."""
    rng = np.random.default_rng(seed)
    alphabet = np.arange(source.emission.shape[1])
    masks = [
        (each[:, None] == alphabet) | (rng.random((len(each), len(alphabet))) < 0.35)
        for each in source.sequences
    ]
    for mask, sequence in zip(masks, source.sequences, strict=True):
        mask[sequence == -1] = True
    return replace(source, sequences=masks, log_likelihood=None)


def random_densities(kind="mixing", n_states=2, *, lengths=RAGGED, spread=3.0, seed=0):
    """Log-densities of either sign; a `spread` of hundreds leaves the range of `exp`."""
    rng = np.random.default_rng([seed, KINDS.index(kind), n_states])
    initial, transition, _ = random_parameters(kind, n_states, 1, rng)
    return DensityCase(initial, transition, [rng.normal(0, spread, (n, n_states)) for n in lengths])


def balanced(n_steps, seed=0):
    """As many 0s as 1s, shuffled: `FROZEN` ends undecided, where rounding shows most."""
    return np.random.default_rng(seed).permutation(np.arange(n_steps) % 2)


_VERY_STICKY = (EVEN, ((1 - 1e-9, 1e-9), (1e-9, 1 - 1e-9)), ((0.51, 0.49), (0.49, 0.51)))

# Builders, so that collecting the tests does not pay for the data.
LONG = {
    "mixing": lambda: random_case(lengths=[30_011]),
    "extreme": lambda: random_case("extreme", lengths=[12_007]),
    "very_sticky": lambda: case(_VERY_STICKY, balanced(30_000)),
    "very_sticky_in_float32_arithmetic": lambda: case(_VERY_STICKY, balanced(3_110)),
    "identity": lambda: case(FROZEN, balanced(20_000)),
    "left_to_right": lambda: case(PROGRESSIVE, "0x9000 1x11000"),
    "left_to_right_revives": lambda: case(PROGRESSIVE, "0x5000 1x3000 0x9000 1x4000"),
    "floored_state_leads_and_loses": lambda: case(
        FROZEN, "0x800 1x300 0x3000", log_likelihood=(-1091.83863458,)
    ),
    "long_gap": lambda: case(SMALL, "0 1 1 -1x15000 0 0"),
    "mixed_with_short": lambda: random_case(lengths=[*RAGGED, 20_003, 6, 0, 11_000, 1]),
    "revives_among_short": lambda: case(PROGRESSIVE, "0 1", "", "1x4000 0x12000", "1x300 0x900"),
}
