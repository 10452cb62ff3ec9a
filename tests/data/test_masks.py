"""`Sequences.from_masks`: the paper's 0/1 input."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract, oracles

CASE = cases.random_case(lengths=[6, 0, 1, 12], missing=0.3)
MODEL = agreement.model_of(CASE)
MASKS = [oracles.as_masks(sequence, 3) for sequence in CASE.sequences]


def assert_reads_as_symbols(masks):
    counts = MODEL.expected_counts(hmrnn.Sequences.from_masks(masks, lengths=CASE.lengths))
    expected = agreement.exact(CASE)
    contract.assert_log_likelihood(counts.log_likelihood, expected.log_likelihood, CASE.lengths)
    contract.assert_counts(counts.emission, expected.counts()[2])


@pytest.mark.parametrize("code", ["?", "u1", "i8", "f4", "f8"])
def test_one_hot_is_a_symbol_and_all_ones_is_missing(code):
    assert_reads_as_symbols(cases.pad(MASKS, False).astype(code))


@pytest.mark.parametrize("garbage", [0, 0.5, -3, np.nan])
def test_padding_is_ignored_and_left_alone(garbage):
    masks = cases.pad([mask.astype(float) for mask in MASKS], garbage)
    given = masks.copy()
    assert_reads_as_symbols(masks)
    np.testing.assert_array_equal(masks, given)


def test_several_ones_sum_the_likelihoods_of_their_symbols():
    data = hmrnn.Sequences.from_masks(np.array([[[0, 1, 0], [1, 0, 1], [0, 0, 1]]]))
    alternatives = agreement.exact(cases.case(CASE.parameters, "1 0 2", "1 2 2")).log_likelihood
    contract.assert_log_likelihood(MODEL.log_likelihood(data), [np.logaddexp(*alternatives)], 3)


def test_all_ones_has_factor_one_even_when_emission_rows_fall_short_of_it():
    model = hmrnn.HMM(CASE.initial, CASE.transition, CASE.emission * (1 - 8e-7))
    counts = model.expected_counts(hmrnn.Sequences.from_masks(np.ones((1, 20, 3))))
    contract.assert_log_likelihood(counts.log_likelihood, [0], 20)
    assert not counts.emission.any()


def test_mask_of_symbols_that_are_never_emitted_is_impossible():
    data = hmrnn.Sequences.from_masks(np.array([[[1, 0, 0], [0, 1, 1]]]))
    model = hmrnn.HMM(*cases.SMALL[:2], [[1, 0, 0]] * 2)
    assert model.log_likelihood(data)[0] == -np.inf
    with pytest.raises(hmrnn.ImpossibleSequenceError, match=r"sequence 0, step 1\b"):
        model.expected_counts(data)


@pytest.mark.parametrize("row", [(0, 0, 0), (0.5, 0.5, 0), (2, 0, 0), (1, -1, 1), (1, np.nan, 0)])
def test_bad_row_is_located(row):
    masks = np.ones((2, 4, 3))
    masks[1, 2] = row
    with pytest.raises(ValueError, match=r"sequence 1, step 2\b"):
        hmrnn.Sequences.from_masks(masks)


@pytest.mark.parametrize("shape", [(3,), (1, 2, 4, 3)])
def test_wrong_number_of_axes(shape):
    with pytest.raises(ValueError, match="masks"):
        hmrnn.Sequences.from_masks(np.ones(shape))


@pytest.mark.parametrize("width", [2, 4])
def test_width_must_be_the_number_of_symbols(width):
    data = hmrnn.Sequences.from_masks(np.eye(width)[None, :2])
    with pytest.raises(ValueError, match=r"symbols|masks"):
        MODEL.log_likelihood(data)
