"""`Sequences`: observations in the forms that users bring them, and bad ones."""

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract

MODEL = hmrnn.HMM(*cases.SMALL)
ROWS = np.array([[0, 1, 1], [1, 0, 0]])
COMPLETE = ("0 1 1", "1 0 0")
NAN = np.nan


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def assert_reads_as(observations, rows, **options):
    """Both raw and packed, the observations give the answers that `rows` should."""
    expected = agreement.exact(cases.case(cases.SMALL, *rows))
    data = hmrnn.Sequences(observations, **options)
    assert len(data) == len(rows)
    np.testing.assert_array_equal(data.lengths, expected.lengths)
    for counts in (MODEL.expected_counts(data), MODEL.expected_counts(observations, **options)):
        contract.assert_log_likelihood(
            counts.log_likelihood, expected.log_likelihood, expected.lengths
        )
        contract.assert_counts(counts.emission, expected.counts()[2])


FORMS = {
    "flat_list": ([0, 1, 1], ["0 1 1"]),
    "flat_tuple": ((0, 1, 1), ["0 1 1"]),
    "range": (range(2), ["0 1"]),
    "one_symbol": ([1], ["1"]),
    "numpy_scalars": (list(ROWS[0]), ["0 1 1"]),
    "flat_array": (ROWS[0], ["0 1 1"]),
    "empty_array": (np.zeros(0, int), [""]),
    "lists": (ROWS.tolist(), COMPLETE),
    "one_step_lists": ([[0], [1], [1]], ["0", "1", "1"]),
    "ragged_tuples": (((0, 1), (1,)), ["0 1", "1"]),
    "mixed_rows": ([[0], (1, 0), np.ones(2), ROWS[0].astype("u1")], ["0", "1 0", "1 1", "0 1 1"]),
    "rows_of_one_array": (list(ROWS), COMPLETE),
    "rows_out_of_order": (
        [ROWS[1], ROWS[0, :0], ROWS[0, 1:], ROWS[1]],
        ["1 0 0", "", "1 1", "1 0 0"],
    ),
    "separate_arrays": ((ROWS[0].copy(), np.zeros(0, int), np.array([1])), ["0 1 1", "", "1"]),
    "strided_rows": ([ROWS[0], ROWS[1, ::-1], ROWS[:, 0]], ["0 1 1", "0 0 1", "0 1"]),
    "rows_of_two_dtypes": (
        [ROWS[0], ROWS[1].astype(float), ROWS[0].astype(">i8")],
        [*COMPLETE, "0 1 1"],
    ),
    "an_array_then_others": (
        [ROWS[0], [1, 0, 0], ROWS[0, :, None], np.ma.array([1, 9], mask=[0, 1])],
        [*COMPLETE, "0 1 1", "1 -1"],
    ),
    "an_unaligned_row": (
        [ROWS[0], np.frombuffer(b"x" + ROWS[1].tobytes(), int, offset=1)],
        COMPLETE,
    ),
    "empty_rows": ([[], [0, 1], (), np.array([])], ["", "0 1", "", ""]),
    "only_empty_rows": ([[], []], ["", ""]),
    "zero_width": (np.zeros((2, 0), int), ["", ""]),
    "object_array_of_rows": (np.array([[0, 1], [1]], object), ["0 1", "1"]),
    "float_codes": ([0.0, 1.0, -1.0], ["0 1 -1"]),
    "nan_in_list": ([0, NAN, 1], ["0 -1 1"]),
    "none_in_list": ([None, 0, None, 1], ["-1 0 -1 1"]),
    "only_none": ([[None, None], [1]], ["-1 -1", "1"]),
    "gaps_in_rows": ([[0, None, 1], [NAN, 1], [-1]], ["0 -1 1", "-1 1", "-1"]),
    "nan_in_array": (np.array([[0, NAN, 1], [1, 0, NAN]]), ["0 -1 1", "1 0 -1"]),
    "none_in_array": (np.array([[0, None, 1], [1, 0, 0]]), ["0 -1 1", "1 0 0"]),
    "masked_array": (np.ma.masked_equal([[0, 9, 1], [1, 0, 9]], 9), ["0 -1 1", "1 0 -1"]),
    "masked_unsigned": (np.ma.array([0, 1, 1], "u1", mask=[0, 1, 0]), ["0 -1 1"]),
    "masked_rows": ([np.ma.array([0, 1, 1], mask=[0, 1, 0]), [1]], ["0 -1 1", "1"]),
    "column_major": (np.asfortranarray(ROWS), COMPLETE),
    "strided": (np.repeat(ROWS, 2, axis=1)[:, ::2], COMPLETE),
    "reversed": (ROWS[::-1, ::-1], ["0 0 1", "1 1 0"]),
    "broadcast": (np.broadcast_to(ROWS[0], (2, 3)), ["0 1 1"] * 2),
    "read_only": (read_only(ROWS), COMPLETE),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    assert_reads_as(*FORMS[form])


@pytest.mark.parametrize("code", ["?", "i1", "i2", "i4", "u1", "u2", "u8", "f2", "f4", ">i4", "O"])
def test_element_types(code):
    assert_reads_as(ROWS.astype(code), COMPLETE)
    assert_reads_as([row.astype(code) for row in ROWS], COMPLETE)


def test_enough_steps_for_threads_to_share_the_coding():
    rng = np.random.default_rng(0)
    rows = [rng.integers(-1, 9, n) for n in (0, 70_001, 3, 0, 0, 90_000, *rng.integers(5, size=99))]
    data = hmrnn.Sequences(rows)
    np.testing.assert_array_equal(data.codes.flat[: data.lengths.sum()], np.concatenate(rows) + 1)
    assert data.n_symbols == 9
    rows[5][89_000] = -2
    with pytest.raises(ValueError, match="has -2 at sequence 5, step 89000"):
        hmrnn.Sequences(rows)


def test_lengths_that_differ_only_in_the_middle_are_told_apart():
    for middle in ([1, 2], [2, 1]):
        lengths = [1] * 100 + middle + [1] * 100
        assert hmrnn.Sequences(np.zeros(203, int), lengths).lengths.tolist() == lengths


@pytest.mark.parametrize("kind", ["float64", "Int64", "Float64", "object", "boolean"])
def test_pandas_series_with_a_gap(kind):
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([0, None, 1], index=[7, 3, 5], dtype=kind)
    assert_reads_as(series, ["0 -1 1"])
    assert_reads_as([series, series.iloc[2:]], ["0 -1 1", "1"])


def test_pandas_groups():
    pandas = pytest.importorskip("pandas")
    groups = pandas.DataFrame({"id": [4, 4, 4, 9], "value": [0, None, 1, 1]}).groupby("id")["value"]
    assert_reads_as([rows for _, rows in groups], ["0 -1 1", "1"])
    assert_reads_as(groups.agg(list), ["0 -1 1", "1"])


@pytest.mark.parametrize("garbage", [999, -7, -1, 2**62, 0.5, NAN, np.inf, 1e300, None])
def test_padding_may_hold_anything(garbage):
    padded = np.array([[0, 1, garbage], [1, garbage, garbage], [garbage] * 3])
    assert_reads_as(padded, ["0 1", "1", ""], lengths=[2, 1, 0])


@pytest.mark.parametrize("lengths", [(3, 1), np.array([3, 1], "u1"), np.array([3, 9, 1])[::2]])
def test_forms_of_lengths(lengths):
    assert_reads_as(ROWS, ["0 1 1", "1"], lengths=lengths)


@pytest.mark.parametrize("nothing", [[], np.zeros((0, 4), int)], ids=["list", "array"])
def test_no_sequences(nothing):
    data = hmrnn.Sequences(nothing)
    assert len(data) == 0
    assert MODEL.log_likelihood(data).shape == (0,)
    counts = agreement.parameters_of(MODEL.expected_counts(data))
    np.testing.assert_equal(counts, [np.zeros(2), np.zeros((2, 2)), np.zeros((2, 2))])
    assert len(MODEL.filter(data).filtered) == len(MODEL.viterbi(data).path) == 0
    assert len(MODEL.smooth(data)) == len(MODEL.smooth_pairs(data)) == 0


def test_column_is_ambiguous_without_lengths():
    column = np.array([[0], [1], [1]])
    with pytest.raises(ValueError, match=r"(one|single|1) sequence\b") as error:
        hmrnn.Sequences(column)
    error.match("sequences")
    assert_reads_as(column, ["0", "1", "1"], lengths=[1, 1, 1])


@pytest.mark.parametrize("code", ["i1", "u1", "i4", "i8", "f8"])
def test_packing_neither_changes_nor_follows_its_input(code):
    observations = ROWS.astype(code)
    lengths = np.array([3, 3])
    weights = np.array([1.0, 2.0])
    data = hmrnn.Sequences(observations, lengths=lengths, weights=weights)
    before = agreement.parameters_of(MODEL.expected_counts(data))
    np.testing.assert_equal([observations, lengths, weights], [ROWS, [3, 3], [1, 2]])
    observations[:] = 1
    lengths[:] = 2
    weights[:] = 5
    np.testing.assert_equal(agreement.parameters_of(MODEL.expected_counts(data)), before)


def test_gaps_and_padding_are_not_rewritten_in_place():
    observations = np.array([[0, NAN, 1], [1, 999, 0.5]])
    MODEL.smooth(observations, lengths=[3, 1])
    np.testing.assert_array_equal(observations, [[0, NAN, 1], [1, 999, 0.5]])


def test_one_packing_serves_models_with_different_alphabets():
    rows = ("0 -1 1", "1 1")
    data = agreement.data_of(cases.case(cases.SMALL, *rows))
    for parameters in (cases.SMALL, cases.random_case(lengths=()).parameters, cases.SMALL):
        case = cases.case(parameters, *rows)
        counts = agreement.model_of(case).expected_counts(data)
        contract.assert_counts(counts.emission, agreement.exact(case).counts()[2])


def test_weights_are_frequencies():
    rows = [[0, 1, 1], [1], [1, 0]]
    weights = [2, 0, 3]
    data = hmrnn.Sequences(rows, weights=weights)
    np.testing.assert_array_equal(data.weights, weights)
    weighted = agreement.parameters_of(MODEL.expected_counts(data))
    repeated = agreement.parameters_of(MODEL.expected_counts([rows[0]] * 2 + [rows[2]] * 3))
    for actual, expected in zip(weighted, repeated, strict=True):
        contract.assert_counts(actual, expected)


def test_per_sequence_results_are_never_weighted():
    def results(data):
        return [
            MODEL.log_likelihood(data),
            MODEL.expected_counts(data).log_likelihood,
            MODEL.filter(data).filtered,
            MODEL.smooth(data),
            MODEL.smooth_pairs(data),
            MODEL.viterbi(data).log_probability,
        ]

    weighted = results(hmrnn.Sequences(ROWS, weights=[0, 2.5]))
    for actual, expected in zip(weighted, results(ROWS), strict=True):
        contract.assert_posterior(actual, expected)


@pytest.mark.parametrize("call", agreement.NUMPY_CALLS)
@pytest.mark.parametrize("value", [2, -2, 0.5, np.inf, 255, 256, 2**16, 2**32, -(2**32)])
def test_bad_symbol_is_shown_with_its_position(value, call):
    with pytest.raises(ValueError, match=r"sequence 1, step 3\b") as error:
        getattr(MODEL, call)([[0, 1], [0, -1, 1, value, 0]])
    assert str(value) in str(error.value)


@pytest.mark.parametrize("code", ["u1", "u2", "u4", "u8"])
def test_largest_unsigned_value_is_not_read_as_missing(code):
    with pytest.raises(ValueError, match=r"sequence 0, step 1\b"):
        MODEL.log_likelihood(np.array([0, np.iinfo(code).max], code))


def test_bad_symbol_is_located_past_padding_and_empty_rows():
    with pytest.raises(ValueError, match=r"sequence 2, step 0\b"):
        MODEL.log_likelihood(np.array([[0, 9], [9, 9], [5, 0]]), lengths=[1, 0, 2])


@pytest.mark.parametrize(
    "observations",
    [None, 3, "0110", [b"a"], {0: 1}, {0, 1}, np.array([1j]), np.zeros((2, 3, 2)), [[0], 1]],
    ids=repr,
)
def test_things_that_are_not_observations(observations):
    with pytest.raises((TypeError, ValueError), match=r"observations|sequence"):
        hmrnn.Sequences(observations)


@pytest.mark.parametrize("lengths", [[3], [3, 3, 3], [3, 4], [3, -1], [3, 1.5], [3, NAN], [[3, 3]]])
def test_bad_lengths(lengths):
    with pytest.raises((TypeError, ValueError), match="lengths"):
        hmrnn.Sequences(ROWS, lengths=lengths)


def test_lengths_beside_packed_data_are_not_silently_dropped():
    with pytest.raises((TypeError, ValueError), match="lengths"):
        MODEL.log_likelihood(hmrnn.Sequences(ROWS), lengths=[2, 1])


@pytest.mark.parametrize("weights", [[1], [1, 1, 1], [1, -1], [1, NAN], [1, np.inf], [[1, 1]]])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="weights"):
        hmrnn.Sequences(ROWS, weights=weights)


def test_a_column_written_as_a_list_is_split_by_its_lengths():
    assert hmrnn.Sequences([[0], [1], [0]], lengths=[2, 1]).lengths.tolist() == [2, 1]


def test_a_table_is_ambiguous():
    table = pytest.importorskip("pandas").DataFrame({"id": [7, 7, 8], "obs": [0, 1, 1]})
    for given in (table, table.groupby("id").obs):
        with pytest.raises(TypeError, match=r"from_frame.*from_wide"):
            hmrnn.Sequences(given)


@pytest.mark.parametrize(
    ("given", "mend"),
    [("ab", "list of strings"), (iter([0, 1]), "list"), (MODEL.sample(2), r"\.observations")],
)
def test_wrong_kinds_of_observations_are_told_the_mend(given, mend):
    with pytest.raises(TypeError, match=mend):
        hmrnn.Sequences(given)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("int64", [-2, 2**31 - 1, 2**32, 2**32 - 1, -(2**32)]),
        ("uint64", [2**32 + 1, 2**64 - 1]),
        ("float32", [-2, -0.5, 2**31, np.inf]),
        ("float64", [1 + 2**-40, 2**31 - 1, 2**32, -np.inf]),
    ],
)
def test_no_value_wraps_or_rounds_into_a_symbol(dtype, values):
    for value in values:
        row = np.zeros(70, dtype)
        row[21] = value
        with pytest.raises(ValueError, match="at sequence 0, step 21"):
            hmrnn.Sequences(row)


def test_one_length_does_not_cut_a_vector_short():
    for vector in (np.zeros(100, int), [0] * 100, np.zeros((100, 1), int)):
        with pytest.raises(ValueError, match=r"add up to 10, but observations has 100.*slice"):
            hmrnn.Sequences(vector, lengths=[10])


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_writing_through_torch_to_what_is_handed_out_changes_no_result():
    model = hmrnn.HMM(*cases.SMALL)
    data = hmrnn.Sequences(ROWS, lengths=[3, 2], weights=[1, 2])
    other = hmrnn.Sequences(ROWS, lengths=[3, 2])
    stream = model.filter(data)

    def results():
        later = model.filter(ROWS, after=stream).filtered
        return [*model.expected_counts(data), model.smooth(other), later]

    before = [result.copy() for result in results()]
    for array in (data.lengths, data.weights, model.transition, stream.log_next):
        torch.as_tensor(array).zero_()
    np.testing.assert_equal(results(), before)
    assert other.lengths.tolist() == hmrnn.Sequences(ROWS, [3, 2]).lengths.tolist() == [3, 2]


def test_weights_whose_totals_would_overflow():
    for rows, weights in ((ROWS, [1, 1e308]), ([[0], [0] * 100], [1, 1e299])):
        with pytest.raises(ValueError, match=r"weights is 1e\+\d+ for sequence 1.*overflow"):
            hmrnn.Sequences(rows, weights=weights)
    narrow = hmrnn.HMM(*cases.SMALL, dtype=np.float32)
    with pytest.raises(ValueError, match=r"weights.*float32"):
        narrow.expected_counts(hmrnn.Sequences(ROWS, weights=[1, 1e40]))


def test_absurd_requests_are_refused_even_for_no_steps():
    with pytest.raises(MemoryError, match=f"n_steps={10**12}"):
        MODEL.forecast([], 10**12)
    with pytest.raises(MemoryError, match=f"n_paths={10**12}"):
        MODEL.sample_paths([], 10**12)
    with pytest.raises(MemoryError, match=f"n_sequences={10**12}"):
        MODEL.sample(0, n_sequences=10**12)


@pytest.mark.parametrize("kind", [bool, int])
def test_a_mask_as_lengths(kind):
    with pytest.raises((TypeError, ValueError), match=r"steps to use, give mask\.sum\(1\)$"):
        hmrnn.Sequences(ROWS, lengths=np.array([[1, 1, 0], [1, 1, 1]], kind))
    holed = np.array([[1, 1, 1], [1, 0, 1]], kind)
    advice = "step 1 of sequence 1.*make them -1.*other steps to its front"
    with pytest.raises((TypeError, ValueError), match=advice):
        hmrnn.Sequences(ROWS, lengths=holed)
    assert_reads_as(np.where(holed, ROWS, -1), ["0 1 1", "1 -1 0"], lengths=[3, 3])
    in_front = np.take_along_axis(ROWS, np.argsort(holed == 0, kind="stable"), axis=1)
    assert_reads_as(in_front, ["0 1 1", "1 0"], lengths=holed.sum(1))
