"""`Sequences.from_frame`, and joining results back to a table's rows."""

import datetime as dt
import uuid

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

import hmrnn_core as hmrnn
from tests.support import cases, contract, oracles
from tests.support.processes import run_python
from tests.support.tables import read, symbols_of

DAY = dt.timedelta(days=1)


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def table(request):
    return request.param


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from(["b", "a", "a b", "é"]), st.integers(-6, 6)),
        st.sampled_from(["x", "y", "z", None]),
        min_size=1,
    ),
    st.sampled_from([1, 3, 0.1]),
)
def test_any_table_agrees_with_a_loop_over_its_subjects(table, visits, step):
    ids, ticks = map(list, zip(*visits, strict=True))
    data = read(table, [100 + t * step for t in ticks], list(visits.values()), ids, step=step)
    labels = sorted(set(visits.values()) - {None})
    assert data.ids.tolist() == sorted(set(ids))
    assert data.labels == (tuple(labels) or None)
    rows = data.from_rows(np.arange(len(visits)))
    for subject, found, numbers in zip(data.ids, symbols_of(data), rows, strict=True):
        own = [t for i, t in visits if i == subject]
        keys = [(subject, t) for t in range(min(own), max(own) + 1)]
        assert found == [labels.index(visits[k]) if visits.get(k) else -1 for k in keys]
        expected = [list(visits).index(k) if k in visits else np.nan for k in keys]
        np.testing.assert_array_equal(numbers, expected)
    np.testing.assert_array_equal(data.to_rows(rows), np.arange(len(visits)))


def test_results_join_back_to_the_rows(table):
    data = read(table, [3, 5, 0, 1], [1, 0, 0, 1], [2, 1, 2, 2], step=1)
    exact = oracles.Batch(*map(oracles.log, cases.SMALL), [[0], [0, 1, -1, 1]]).each("smoothed")
    expected = [exact[1][3], exact[0][0], exact[1][0], exact[1][1]]
    smoothed = hmrnn.HMM(*cases.SMALL).smooth(data)
    contract.assert_posterior(data.to_rows(smoothed), expected)
    contract.assert_posterior(data.to_rows(cases.pad(smoothed, 0)), expected)


def test_results_and_columns_of_other_shapes_are_refused(table):
    data = read(table, [0, 1, 0], ids=[1, 1, 2])
    for result in ([np.zeros(1), np.zeros(2)], [np.zeros(2)], np.zeros(2), np.zeros((2, 1))):
        with pytest.raises(ValueError, match="result has"):
            data.to_rows(result)
    with pytest.raises(TypeError, match="path"):
        data.to_rows(hmrnn.BestPath([], []))
    with pytest.raises(ValueError, match="3 rows"):
        data.from_rows([1, 2])
    with pytest.raises(ValueError, match="from_frame"):
        hmrnn.Sequences([0]).to_rows([[0]])


def test_a_column_with_nulls_becomes_nan():
    data = read(pd.DataFrame, [1, 0])
    for column in (pd.Series([None, 2], dtype="Int64"), pl.Series([None, 2]), [None, 2]):
        np.testing.assert_array_equal(data.from_rows(column), [[2, np.nan]])


@pytest.mark.parametrize(
    "pair",
    [
        (2**62, 2**62 + 1),
        (0.5, 1.5),
        (False, True),
        (dt.date(2020, 1, 1), dt.date(2021, 1, 1)),
        (b"a", b"b"),
        (uuid.UUID(int=1), uuid.UUID(int=2)),
    ],
    ids=str,
)
def test_ids_of_any_type(table, pair):
    data = read(table, [0, 0, 1], ids=[pair[1], pair[0], pair[1]])
    assert data.lengths.tolist() == [1, 2]
    assert data.ids.astype(np.asarray(pair).dtype).tolist() == list(pair)


def test_mixed_and_categorical_ids():
    assert read(pd.DataFrame, [0] * 3, ids=["2", 1, (1, 2)]).ids.tolist() == [1, "2", (1, 2)]
    ids = pd.Categorical(["a", "c"], ["c", "b", "a"])
    assert read(pd.DataFrame, [0, 0], ids=ids).ids.tolist() == ["c", "a"]


@pytest.mark.parametrize(
    ("value", "labels", "symbols"),
    [
        (pd.Series([2.0, None, 0]), None, [2, -1, 0]),
        (pd.Series([2, None, 0], dtype="Int64"), None, [2, -1, 0]),
        (pd.Series([2, None, 0], dtype=object), None, [2, -1, 0]),
        (pd.Series([True, None, True]), (False, True), [1, -1, 1]),
        (pd.Series([False, None, True], dtype="boolean"), (False, True), [0, -1, 1]),
        (pd.Series(["b", None, "a"], dtype="string"), ("a", "b"), [1, -1, 0]),
        (pd.Series(["b", np.nan, "a"], dtype=object), ("a", "b"), [1, -1, 0]),
        (pd.Series(pd.Categorical([1, None, 3], [3, 2, 1])), (3, 2, 1), [2, -1, 0]),
        (pd.Series(pd.cut([7, 99, 1], [0, 5, 10])), ("(0, 5]", "(5, 10]"), [1, -1, 0]),
        (pl.Series([2.0, None, np.nan]), None, [2, -1, -1]),
        (pl.Series([2, None, 0], dtype=pl.UInt8), None, [2, -1, 0]),
        (pl.Series([None] * 3), None, [-1] * 3),
        (pl.Series([True, None, False]), (False, True), [1, -1, 0]),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), ("a", "b"), [1, -1, 0]),
        (pl.Series(["b", None, "c"], dtype=pl.Enum(["c", "a", "b"])), ("c", "a", "b"), [2, -1, 0]),
    ],
)
def test_values(value, labels, symbols):
    data = read(pd.DataFrame if isinstance(value, pd.Series) else pl.DataFrame, [0, 1, 2], value)
    assert (repr(data.labels), symbols_of(data)) == (repr(labels), [symbols])
    assert data.n_symbols == (len(labels) if labels else max(symbols) + 1)


@pytest.mark.parametrize(
    ("origin", "step"),
    [
        (dt.date(2020, 2, 20), 7 * DAY),
        (dt.datetime(2020, 2, 20, 9), DAY / 48),
        (dt.datetime(2020, 2, 20, 9, tzinfo=dt.UTC), DAY),
        (DAY, DAY / 2),
        (2**62, 1),
        (1.7e9, 0.1),
        (0.3, 1e-3),
    ],
    ids=str,
)
def test_kinds_of_time(table, origin, step):
    data = read(table, [origin + n * step for n in (4, 0, 1)], [2, 0, 1], step=step)
    assert symbols_of(data) == [[0, 1, -1, -1, 2]]
    even = read(table, [origin + n * step for n in (2, 0, 1)], [2, 0, 1])
    assert symbols_of(even) == [[0, 1, 2]]


@pytest.mark.parametrize("step", [None, 0.1])
def test_rounded_float_times(table, step):
    for times in (np.full(5000, 0.1).cumsum(), (np.arange(5000) / 10).astype(np.float32)):
        assert read(table, times, step=step).lengths.tolist() == [5000]


def test_arrow_backed_dates():
    pytest.importorskip("pyarrow")
    times = pd.Series([dt.date(2020, 1, 3), dt.date(2020, 1, 1)], dtype="date32[pyarrow]")
    assert read(pd.DataFrame, times, step=DAY).lengths.tolist() == [3]


def test_narrow_integer_times_do_not_wrap(table):
    assert read(table, np.array([100, -100], np.int8), step=100).lengths.tolist() == [3]


@pytest.mark.parametrize("step", [pd.Timedelta(days=1), np.timedelta64(1, "D"), DAY / 24])
def test_steps_across_a_change_of_the_clocks(step):
    times = pd.date_range("2021-03-27", periods=40, freq=pd.Timedelta(step), tz="UTC")
    zone = "Europe/Paris"
    times = (
        times.tz_convert(zone) if step == DAY / 24 else times.tz_localize(None).tz_localize(zone)
    )
    assert read(pd.DataFrame, times, step=step).lengths.tolist() == [40]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": [1, 0, 1]}, r"duplicate.*row [02] and 1 at row [02]"),
        ({"time": [0.3, 0.1 + 0.2], "step": 0.1}, "duplicate.*row 1"),
        ({"time": [5, 0, 2], "step": 2}, "off the grid.*time 5 at row 0"),
        ({"time": [0.0, 0.1, 0.2001], "step": 0.1}, "off the grid.*row 2"),
        ({"time": [DAY, 3 * DAY / 2], "step": DAY}, "off the grid.*row 1"),
        ({"time": [0, 2, 3, 5, 7]}, "uneven.*time 3 at row 2.*step="),
        ({"time": [0, 1, 0, 2], "ids": [1, 1, 2, 2]}, "uneven.*id 2.*row 3"),
        ({"time": [0, None]}, "time column.*row 1"),
        ({"time": [0.0, np.nan]}, "time column.*row 1"),
        ({"time": [0.0, np.inf]}, "time column.*row 1"),
        ({"time": [dt.datetime(2020, 1, 1), None]}, "time column.*row 1"),
        ({"time": ["2020", "2021"]}, "time column.*row 0; convert"),
        ({"time": [0], "ids": [[1]]}, "convert it to text"),
        ({"time": [DAY, 2 * DAY, 4 * DAY]}, "1 days apart"),
        ({"time": [0, 1], "ids": ["a", None]}, "id column.*row 1"),
        ({"time": [0, 1], "value": [0.0, 0.5]}, "0.5 at row 1"),
        ({"time": [1, 0], "value": [0, -2]}, "-2 at row 1"),
        ({"time": [0, 1], "weight": [1, 2]}, "2 at row 1.*row 0"),
        ({"time": [0, 1], "weight": [1, -1]}, "-1 at row 1"),
        ({"time": [0, 1], "weight": [1, None]}, "weight column.*row 1"),
        ({"time": [0, 1], "step": DAY}, "give a number"),
        ({"time": [DAY], "step": 1}, "give a datetime.timedelta"),
        *(({"time": [0], "step": step}, "step is") for step in (0, -1, np.nan, np.inf, "1d", -DAY)),
        ({"time": [DAY], "step": np.timedelta64(1, "M")}, "fixed length"),
    ],
)
def test_errors_name_the_row(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read(table, **options)


@pytest.mark.parametrize(("last", "step"), [(10**8 + 2, 1), (1.0, 1e-300), (1e300, 1e-300)])
def test_a_step_that_would_fill_memory_is_refused(table, last, step):
    with pytest.raises(ValueError, match=r"longer step.*row 1"):
        read(table, [0 * last, last], step=step)


def test_wrong_frames_and_names():
    frame = pl.DataFrame({"i": [1], "t": [0], "v": [0]})
    for other in (frame.lazy(), {"i": [1]}):
        with pytest.raises(TypeError, match="DataFrame"):
            hmrnn.Sequences.from_frame(other, id="i", time="t", value="v")
    for name in ("x", ["i", "x"], frame["i"]):
        with pytest.raises(ValueError, match=r"id is .*\['i', 't', 'v'\]"):
            hmrnn.Sequences.from_frame(frame, id=name, time="t", value="v")


def test_weights_follow_the_ids(table):
    data = read(table, [0, 0, 1], ids=["b", "a", "b"], weight=[3, 0, 3])
    assert data.weights.tolist() == [0, 3]


def test_an_empty_table(table):
    data = read(table, [], step=1)
    assert len(data) == len(data.ids) == len(data.from_rows([])) == 0
    assert len(data.to_rows(hmrnn.HMM(*cases.SMALL).smooth(data))) == 0


def test_a_pandas_index_plays_no_part_and_the_frame_is_unchanged():
    frame = pd.DataFrame({0: [1, 1, 1], 1: [2, 0, 1], 2: ["a", None, "b"]}, index=[5, 5, 0])
    before = frame.copy()
    assert symbols_of(hmrnn.Sequences.from_frame(frame, id=0, time=1, value=2)) == [[-1, 1, 0]]
    pd.testing.assert_frame_equal(frame, before)


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import hmrnn_core as hmrnn
assert not {"narwhals", "pandas", "matplotlib"} & set(sys.modules)
import datetime, pandas, polars
days, day = [datetime.date(2020, 1, n) for n in (1, 3)], datetime.timedelta(1)
for table in (pandas.DataFrame, polars.DataFrame):
    frame = table({"i": ["a", "a"], "t": days, "v": ["y", "x"]})
    data = hmrnn.Sequences.from_frame(frame, id="i", time="t", value="v", step=day)
    print(data.lengths, data.labels)
"""


def test_pyarrow_is_not_needed():
    assert run_python("-c", WITHOUT_PYARROW) == "[3] ('x', 'y')\n" * 2
