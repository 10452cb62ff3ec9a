"""Fits in which some of the states are known."""

import numpy as np
import pandas as pd
import pytest
import torch

import hmrnn_core as hmrnn
from tests.support import agreement, cases, fits
from tests.support.fits import ROWS, START, Oracle, every_method

KNOWN = [np.where(np.arange(len(row)) % 3 == 1, 1 - row.clip(0), -1) for row in ROWS]
LENGTHS = [len(row) for row in ROWS]
JOINED = np.concatenate(KNOWN)
ONE_UPDATE = {"start": START, "method": "baum-welch", "max_iter": 1}


def assert_updated(fit, rows=ROWS, known=KNOWN):
    oracle = Oracle(rows, known=known)
    fits.assert_parameters(fit.model, oracle.update(agreement.parameters_of(START)))
    oracle.assert_scores(fit)


LAYOUTS = {
    "list": KNOWN,
    "none": [[None if state < 0 else state for state in row.tolist()] for row in KNOWN],
    "nan": [np.where(row < 0, np.nan, row) for row in KNOWN],
    "padded": cases.pad(KNOWN, 999),
    "padded_lists": cases.pad(KNOWN, -100).tolist(),
    "padded_tensor": torch.tensor(cases.pad(KNOWN, -100)),
    "masked_array": np.ma.masked_less(cases.pad(KNOWN, -1), 0),
    "joined": JOINED,
    "joined_list": JOINED.tolist(),
    "joined_column": JOINED[:, None],
    "joined_series": pd.Series(JOINED, dtype="Int64").replace(-1, pd.NA),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("data", "lengths"),
    [(ROWS, None), (cases.pad(ROWS, 7), LENGTHS), (np.concatenate(ROWS), LENGTHS)],
    ids=["list", "padded", "joined"],
)
def test_layouts(data, lengths, layout):
    assert_updated(hmrnn.fit(data, lengths=lengths, known_states=LAYOUTS[layout], **ONE_UPDATE))


@pytest.mark.parametrize("known", [KNOWN[1], KNOWN[1].tolist(), KNOWN[1:2], KNOWN[1][None]])
def test_single_sequence(known):
    assert_updated(hmrnn.fit(ROWS[1], known_states=known, **ONE_UPDATE), ROWS[1:2], KNOWN[1:2])


@pytest.mark.parametrize("as_steps", [True, False])
@pytest.mark.parametrize("drop_missed", [True, False])
def test_column_of_an_unsorted_table(as_steps, drop_missed):
    known = [np.where(row < 0, -1, states) for row, states in zip(ROWS, KNOWN, strict=True)]
    frame = pd.concat(
        pd.DataFrame({"id": n, "time": range(len(row)), "obs": row, "state": known[n]})
        for n, row in enumerate(ROWS)
    ).sample(frac=1, random_state=0)
    frame = frame[frame["obs"] >= 0] if drop_missed else frame
    data = hmrnn.Sequences.from_frame(
        frame, id="id", time="time", value="obs", step=1, missing=[-1]
    )
    given = data.from_rows(frame["state"]) if as_steps else frame["state"].to_numpy()
    assert_updated(hmrnn.fit(data, known_states=given, **ONE_UPDATE), known=known)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_iterates_with_masks_missed_visits_and_weights(seed, masked):
    case = cases.random_case("mixing", 3, 4, lengths=[25, 0, 1, 14, 9], missing=0.2, seed=seed)
    case = cases.with_masks(case, seed) if masked else case
    rng = np.random.default_rng(seed)
    weights = [1, 1, 2, 0.5, 0]
    known = [rng.integers(-3, 3, n).clip(-1) for n in case.lengths]
    options = {"start": agreement.model_of(case), "method": "baum-welch", "max_iter": 2}
    fit = hmrnn.fit(agreement.data_of(case, weights), known_states=known, **options)
    oracle = Oracle(case.sequences, weights, known)
    fits.assert_parameters(fit.model, oracle.update(oracle.update(case.parameters)))
    oracle.assert_scores(fit)


@every_method
def test_known_states_name_the_states_of_a_search(method):
    fit = hmrnn.fit(ROWS, n_states=2, known_states=KNOWN, seed=0, method=method, tol=1e-10)
    assert fit.model.emission[0, 1] > 0.8 > 0.2 > fit.model.emission[1, 1]
    Oracle(ROWS, known=KNOWN).assert_at_top(fit)


def test_equal_sequences_with_other_states_are_not_merged():
    rows = [ROWS[2]] * 2
    known = [KNOWN[2], np.roll(KNOWN[2], 1)]
    assert_updated(hmrnn.fit(rows, known_states=known, **ONE_UPDATE), rows, known)


def test_no_known_state_changes_nothing():
    fit = hmrnn.fit(ROWS, start=START, known_states=[[-1] * n for n in LENGTHS])
    fits.assert_same_fit(fit, hmrnn.fit(ROWS, start=START))


def test_states_that_the_start_forbids_are_named():
    with pytest.raises(hmrnn.ImpossibleSequenceError, match=r"sequence 1, step 2\b"):
        hmrnn.fit(
            [[0], [0, 1, 1]], start=hmrnn.HMM(*cases.PROGRESSIVE), known_states=[[0], [0, 1, 0]]
        )


@pytest.mark.parametrize(
    ("data", "known", "named"),
    [
        ([[0, 1], [1]], [[0, 2], [0]], "2 at sequence 0, step 1"),
        ([[0, 1], [1]], [[0, 1], [0.5]], "0.5 at sequence 1, step 0"),
        ([[0, 1], [1]], [["a", "b"], ["a"]], "numbered 0 to 1"),
        ([[0, 1], [1]], [[0], [0]], "1 steps in sequence 0"),
        ([[0, 1], [1]], [[0, 1], [0], [1]], "3 sequences"),
        ([[0, 1], [1]], np.zeros(4), "4 steps"),
        ([0, 1, 1], np.zeros(5), "5 steps in sequence 0"),
        (np.eye(2), np.zeros((2, 3)), "3 steps in sequence 0"),
        (np.eye(2), [[0, 1], [0, 1, 1]], "3 steps in sequence 1"),
    ],
)
def test_states_that_do_not_match_the_data(data, known, named):
    with pytest.raises((TypeError, ValueError), match=f"known_states.*{named}"):
        hmrnn.fit(data, n_states=2, known_states=known)


@pytest.mark.parametrize("holder", [list, tuple, pd.Series])
@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, -1])
@pytest.mark.parametrize("unknown", [{0}, {1, 2}, {0, 1, 2}])
def test_a_sequence_with_no_known_state_may_be_left_blank(unknown, blank, holder):
    given = holder([blank if n in unknown else row for n, row in enumerate(KNOWN)])
    known = [np.full_like(row, -1) if n in unknown else row for n, row in enumerate(KNOWN)]
    assert_updated(hmrnn.fit(ROWS, known_states=given, **ONE_UPDATE), known=known)


def test_a_blank_sequence_among_padded_ones():
    given = [None, *cases.pad(KNOWN, 999)[1:]]
    fit = hmrnn.fit(cases.pad(ROWS, 7), lengths=LENGTHS, known_states=given, **ONE_UPDATE)
    assert_updated(fit, known=[np.full(LENGTHS[0], -1), *KNOWN[1:]])
