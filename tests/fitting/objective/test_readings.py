"""Data that a fit could take for something else: gaps in a numbering, columns, time steps."""

import numpy as np
import pandas as pd
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, fits
from tests.support.fits import ROWS, START

SYMBOLS, STATES = map(np.array, fits.sample())
QUICK = {"n_states": 2, "restarts": 4, "seed": 0, "tol": 1e-10}
COLUMN = [[0], [1], [1], [0], [1]]
NO_MOVES = {"transition": ~np.eye(2, dtype=bool)}


@pytest.mark.parametrize(
    "options",
    [
        {"pseudocounts": 1},
        {"pseudocounts": {"emission": 0.5}},
        {"pseudocounts": 1, "known_states": np.where(np.arange(12) < 2, STATES, -1)},
    ],
    ids=["all", "emission", "known_states"],
)
@pytest.mark.parametrize("codes", [[1, 2, 3], [10, 20, 30], [0, 1, 99_999]])
def test_pseudocounts_skip_the_gaps_in_a_numbering(codes, options):
    plain = hmrnn.fit(SYMBOLS, **QUICK, **options)
    fit = hmrnn.fit(np.array(codes)[SYMBOLS], **QUICK, **options)
    assert fit.n_parameters == plain.n_parameters == 7
    assert fit.bic == pytest.approx(plain.bic, abs=1e-3)
    assert np.flatnonzero(fit.model.emission.any(0)).tolist() == codes
    np.testing.assert_allclose(fit.model.emission[:, codes], plain.model.emission, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{"n_symbols": 4, "pseudocounts": 1}, {"pseudocounts": {"emission": [1, 1, 1, 1]}}]
)
def test_an_unseen_symbol_that_was_asked_for_gets_its_pseudocounts(options):
    fit = hmrnn.fit(SYMBOLS + 1, **QUICK, **options)
    assert fit.n_parameters == 9
    assert (fit.model.emission[:, 0] > 1e-3).all()


def test_a_date_among_the_symbols_is_refused_and_the_advice_works():
    spoiled = SYMBOLS.copy()
    clean = SYMBOLS.copy()
    spoiled[3, 4] = 20240101
    clean[3, 4] = -1
    with pytest.raises(ValueError, match=r"20240101 at sequence 3, step 4.*missing=\[20240101\]"):
        hmrnn.fit(spoiled, **QUICK)
    mended = hmrnn.Sequences(spoiled, missing=[20240101])
    fits.assert_same_fit(hmrnn.fit(mended, **QUICK), hmrnn.fit(clean, **QUICK))


@pytest.mark.parametrize("call", [hmrnn.fit, hmrnn.compare])
@pytest.mark.parametrize("column", [COLUMN, list(np.array(COLUMN)), [["a"], ["b"]] * 2 + [["a"]]])
def test_a_column_written_as_a_list_is_refused_with_both_readings(column, call):
    with pytest.raises(ValueError, match=r"lengths=\[5\] for the first, or lengths=\[1\] \* 5"):
        call(column, n_states=2)


def test_either_reading_of_a_column_can_be_asked_for():
    one = hmrnn.fit(COLUMN, lengths=[5], **QUICK)
    fits.assert_same_fit(one, hmrnn.fit(np.ravel(COLUMN), **QUICK))
    five = hmrnn.fit(COLUMN, lengths=[1] * 5, **QUICK).model
    np.testing.assert_allclose(five.initial @ five.emission, (0.4, 0.6), atol=1e-5)


def one_row_for_each_id():
    table = pd.DataFrame({"visit": range(5), "grade": np.ravel(COLUMN)})
    return hmrnn.Sequences.from_frame(table, id="visit", value="grade")


@pytest.mark.parametrize(
    "make", [lambda: hmrnn.Sequences(COLUMN), lambda: [*COLUMN, []], one_row_for_each_id]
)
def test_other_data_without_transitions_is_refused_unless_moves_are_ruled_out(make):
    with pytest.raises(ValueError, match=r"no transitions.*zeros=\{'transition': ~numpy.eye"):
        hmrnn.fit(make(), **QUICK)
    model = hmrnn.fit(make(), zeros=NO_MOVES, **QUICK).model
    np.testing.assert_allclose(model.initial @ model.emission, (0.4, 0.6), atol=1e-5)


def test_a_longer_sequence_of_weight_zero_shows_no_transitions():
    with pytest.raises(ValueError, match="no transitions"):
        hmrnn.fit(hmrnn.Sequences([[0], [1], [0, 1]], weights=[1, 1, 0]), n_states=2)


def test_one_state_needs_no_transitions():
    np.testing.assert_allclose(
        hmrnn.fit(COLUMN, n_states=1).model.emission, [[0.4, 0.6]], atol=1e-4
    )


def test_lists_of_text_give_a_labelled_fit():
    fit = hmrnn.fit([list("ACCA"), list("CA")], **QUICK)
    assert fit.model.labels == ("A", "C")
    fits.assert_same_fit(fit, hmrnn.fit([[0, 1, 1, 0], [1, 0]], **QUICK))


def visits(apart, **options):
    table = pd.DataFrame({"time": apart * np.arange(len(ROWS[0])), "grade": ROWS[0]})
    return hmrnn.Sequences.from_frame(table, time="time", value="grade", **options)


@pytest.mark.parametrize("options", [QUICK, {"start": START}])
def test_the_model_keeps_the_step_of_its_data(options):
    fit = hmrnn.fit(visits(2), **options)
    assert fit.model.step == 2
    assert "Time step 2" in " ".join(fit.summary(standard_errors=False).split())
    with pytest.raises(ValueError, match="step=2"):
        fit.model.log_likelihood(visits(10))
    assert hmrnn.compare(visits(2), **options)["gradient"].fit.model.step == 2


def test_the_model_keeps_the_step_of_its_start():
    start = hmrnn.HMM(*agreement.parameters_of(START), step=2)
    assert hmrnn.fit(ROWS, start=start).model.step == 2
    with pytest.raises(ValueError, match="step=2"):
        hmrnn.fit(visits(10), start=start)


def test_plain_sequences_give_no_step():
    fit = hmrnn.fit(ROWS, start=START)
    assert fit.model.step is None
    assert "Time step" not in fit.summary(standard_errors=False)
