"""`HMM`: what it accepts, that it cannot change, and the shape of what its calls return."""

import copy
import pickle

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract

SMALL = dict(zip(agreement.PARAMETERS, cases.SMALL, strict=True))


@pytest.fixture
def model():
    return hmrnn.HMM(*cases.SMALL)


def per_step_results(model, data, **options):
    filtering = model.filter(data, **options)
    return {
        "predicted": filtering.predicted,
        "filtered": filtering.filtered,
        "smoothed": model.smooth(data, **options),
        "pairs": model.smooth_pairs(data, **options),
        "path": model.viterbi(data, **options).path,
    }


def test_attributes():
    model = hmrnn.HMM(*cases.NEVER_EMITS_TWO)
    assert (model.n_states, model.n_symbols, model.dtype) == (2, 3, np.float64)
    for actual, given in zip(agreement.parameters_of(model), cases.NEVER_EMITS_TWO, strict=True):
        np.testing.assert_array_equal(actual, given)


@pytest.mark.parametrize("name", agreement.PARAMETERS)
def test_parameters_are_read_only(model, name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(model, name)[0] = 0.5
    with pytest.raises(AttributeError):
        setattr(model, name, SMALL[name])


def test_model_keeps_its_own_copy_of_the_parameters():
    arrays = cases.case(cases.SMALL).parameters
    model = hmrnn.HMM(*arrays)
    for array in arrays:
        array[...] = 0.5
    contract.assert_log_likelihood(model.log_likelihood([0]), [np.log(0.62)], 1)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_copies_give_the_same_answers(model, clone):
    data = hmrnn.Sequences([[0, 1, 1], [1]])
    actual = clone(model).log_likelihood(clone(data))
    np.testing.assert_array_equal(actual, model.log_likelihood(data))


def test_a_pickle_holds_the_arguments_bit_for_bit_and_nothing_else(dtype):
    rows = np.random.default_rng(0).random((5, 2))
    week = np.timedelta64(7, "D")
    model = hmrnn.HMM(
        rows[0], rows[1:3], rows[3:], dtype=dtype, normalize=True, labels=["a", "b"], step=week
    )
    pickled = pickle.dumps(model)
    assert pickled.count(b"hmrnn_core") == 1  # the class itself
    other = pickle.loads(pickled)
    assert (other.dtype, other.labels, other.step) == (dtype, ("a", "b"), week)
    for name in agreement.PARAMETERS:
        assert getattr(other, name).tobytes() == getattr(model, name).tobytes()


def test_column_major_parameters(model):
    other = hmrnn.HMM(*map(np.asfortranarray, cases.SMALL))
    np.testing.assert_array_equal(other.smooth([0, 1, 1]), model.smooth([0, 1, 1]))


def test_normalize_rescales_rows_and_leaves_the_input_alone():
    transition = np.array([[7.0, 3.0], [0.0, 5.0]])
    model = hmrnn.HMM([3, 2], transition, [[9, 1], [1, 4]], normalize=True)
    np.testing.assert_allclose(model.initial, SMALL["initial"])
    np.testing.assert_allclose(model.transition, [[0.7, 0.3], [0, 1]])
    np.testing.assert_allclose(model.emission, SMALL["emission"])
    np.testing.assert_array_equal(transition, [[7, 3], [0, 5]])


def test_rows_within_the_tolerance_are_used_as_given():
    parameters = [np.array(each) * (1 + 8e-7) for each in cases.SMALL]
    case = cases.case(parameters, "0 -1x50 1 1 0")
    for check in agreement.CHECKS.values():
        check(case)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("initial", (0.6, 0.4 + 3e-6)),
        ("transition", ((0.7, 0.3), (0.2, 0.7))),
        ("emission", ((0.9, 0.1), (0.3, 0.8))),
    ],
)
def test_row_that_does_not_sum_to_one_names_the_mend(name, value):
    with pytest.raises(ValueError, match=name) as error:
        hmrnn.HMM(**SMALL | {name: value})
    error.match("normalize")


def test_bad_row_is_located():
    transition = np.eye(9)
    transition[7, 7] = 0.5
    with pytest.raises(ValueError, match=r"\b7\b"):
        hmrnn.HMM(np.eye(9)[0], transition, np.ones((9, 1)))


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("row", [(np.nan, 1), (np.inf, 0), (-0.5, 1.5), (0, 0)])
@pytest.mark.parametrize("name", agreement.PARAMETERS)
def test_rows_that_no_rescaling_mends(name, row, normalize):
    value = row if name == "initial" else (cases.EVEN, row)
    with pytest.raises(ValueError, match=name):
        hmrnn.HMM(**SMALL | {name: value}, normalize=normalize)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("initial", [cases.EVEN]),
        ("initial", (0.5, 0.25, 0.25)),
        ("initial", ()),
        ("transition", cases.EVEN),
        ("transition", np.full((2, 4), 0.25)),
        ("transition", np.eye(3)),
        ("emission", cases.EVEN),
        ("emission", np.full((3, 2), 0.5)),
        ("emission", np.zeros((2, 0))),
    ],
)
def test_wrong_shapes(name, value):
    with pytest.raises(ValueError, match=name):
        hmrnn.HMM(**SMALL | {name: value})


@pytest.mark.parametrize("unsupported", [np.float16, np.int64])
def test_unsupported_dtypes(unsupported):
    with pytest.raises((TypeError, ValueError), match="dtype"):
        hmrnn.HMM(*cases.SMALL, dtype=unsupported)


def test_options_are_keyword_only(model):
    with pytest.raises(TypeError):
        hmrnn.HMM(*cases.SMALL, np.float32)
    with pytest.raises(TypeError):
        model.log_likelihood(np.zeros((2, 3), int), [3, 2])


@pytest.mark.parametrize("one", [[0, 1, 1], np.array([0, 1, 1])], ids=["list", "array"])
def test_one_sequence_keeps_the_sequence_axis(model, one):
    assert model.log_likelihood(one).shape == (1,)
    assert {name: each.shape for name, each in per_step_results(model, one).items()} == {
        "predicted": (1, 3, 2),
        "filtered": (1, 3, 2),
        "smoothed": (1, 3, 2),
        "pairs": (1, 2, 2, 2),
        "path": (1, 3),
    }


@pytest.mark.parametrize("prepare", [list, hmrnn.Sequences])
@pytest.mark.parametrize("rows", [[[0], [1, 0, 1], [], [1, 1]], [[0, 1], [1, 1]]])
def test_a_list_gives_lists(model, rows, prepare):
    for name, result in per_step_results(model, prepare(rows)).items():
        assert isinstance(result, list), name
        lengths = [max(len(row) - (name == "pairs"), 0) for row in rows]
        assert [len(each) for each in result] == lengths, name


def test_an_array_gives_arrays_padded_to_its_width(model):
    case = cases.case(cases.SMALL, "0", "1 0 1", "", "1 1")
    listed = per_step_results(model, case.sequences)
    padded = per_step_results(model, cases.pad(case.sequences, 999, 5), lengths=case.lengths)
    for name, actual in padded.items():
        expected = cases.pad(listed[name], -1 if name == "path" else 0, 5 - (name == "pairs"))
        contract.assert_posterior(actual, expected, what=name)
    assert np.issubdtype(padded["path"].dtype, np.signedinteger)


def test_later_calls_leave_earlier_results_alone(model):
    def results(data):
        counts = agreement.parameters_of(model.expected_counts(data))
        return [model.log_likelihood(data), *counts, *per_step_results(model, data).values()]

    first = results([0, 1, 1])
    saved = copy.deepcopy(first)
    results([1, 0, 0])
    np.testing.assert_equal(first, saved)


def test_impossible_sequence_error_is_a_value_error():
    assert issubclass(hmrnn.ImpossibleSequenceError, ValueError)


def test_predicted_states_do_not_depend_on_what_was_done_to_the_filtered_ones():
    case = cases.random_case()
    result = agreement.model_of(case).filter(case.sequences)
    for row in result.filtered:
        row[:] = 0
    scores, predicted, filtered = result
    assert scores is result.log_likelihood
    assert filtered is result.filtered
    for row, expected in zip(predicted, agreement.exact(case).each("predicted"), strict=True):
        contract.assert_posterior(row, expected)
