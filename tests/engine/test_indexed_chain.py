"""Chains that pick among a few matrices by any index, against the fuzzer's oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.engine_calls import CHECKS, INDEXED, Subject
from tests.support import paths

LENGTHS = (23, 0, 1, 40, 2, 7, 0, 11, 3, 18)
N_SYMBOLS = {"few_symbols": 3, "symbols": 17, "densities": 0}


def is_never_cut(kind, check):
    """A filter's error bound crosses no boundary, and chunks cannot share a matrix's counts."""
    shares = check == "indexed_counts" and kind.steady and kind.exclusive
    return shares or check == "indexed_filter"


@pytest.mark.parametrize("path", paths.FORCING)
@pytest.mark.parametrize("source", N_SYMBOLS)
@pytest.mark.parametrize("chain", INDEXED)
def test_every_call(chain, source, path, dtype):
    kind = INDEXED[chain]
    for seed, k in enumerate((3, 2, 4, 3)):
        rng = np.random.default_rng(seed)
        options = {"padded": seed % 2, "mild": seed < 2}
        subject = Subject(rng, kind, k, N_SYMBOLS[source], LENGTHS, dtype, **options)
        for name, check in CHECKS.items():
            stays_whole = path == "chunks" and is_never_cut(kind, name)
            with paths.forced(**paths.FORCING[path]), paths.launches() as ran:
                check(subject, rng)
            paths.assert_taken("across_sequences" if stays_whole else path, ran)
            assert {launch.config.chain for launch in ran} == {kind}


@pytest.mark.parametrize("layout", ["across_sequences", "across_states"])
@pytest.mark.parametrize("source", ["symbols", "densities"])
@pytest.mark.parametrize("chain", INDEXED)
def test_only_some_sequences_fall_back(chain, source, layout, dtype):
    mixed = set()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        subject = Subject(rng, INDEXED[chain], 3, N_SYMBOLS[source], LENGTHS, dtype)
        for name, check in CHECKS.items():
            with paths.taking(layout) as ran:
                check(subject, rng)
            if ran[-1].config.semiring == "extended":
                redone = ran[-1].args.n_segments
                mixed |= {name} if redone < subject.batch.n_started else set()
    assert mixed == CHECKS.keys() - {"indexed_viterbi"}


@pytest.mark.parametrize("k", [3, 11])
@pytest.mark.parametrize("chain", ["by_step", "by_step_exclusive", "steady"])
def test_a_long_sequence_is_cut_without_being_forced(chain, k):
    rng = np.random.default_rng(0)
    subject = Subject(rng, INDEXED[chain], k, 5, (4, 9000, 0), np.float64, mild=True)
    with paths.launches() as ran:
        CHECKS["indexed_counts"](subject, rng)
    paths.assert_taken("chunks", ran)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    chain=st.sampled_from(list(INDEXED)),
    k=st.integers(1, 20),
    n_symbols=st.sampled_from([0, 0, 2, 5, 40]),
    lengths=st.lists(st.integers(0, 25), min_size=1, max_size=20),
    dtype=st.sampled_from(["float64", "float32"]),
    padded=st.booleans(),
    mild=st.booleans(),
    path=st.sampled_from(list(paths.FORCING)),
)
def test_any_sizes(seed, chain, k, n_symbols, lengths, dtype, padded, mild, path):
    rng = np.random.default_rng(seed)
    subject = Subject(rng, INDEXED[chain], k, n_symbols, lengths, dtype, padded, mild)
    with paths.forced(**paths.FORCING[path]):
        for check in CHECKS.values():
            check(subject, rng)
