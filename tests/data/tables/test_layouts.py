"""Wide tables, tables with several ids or none, and tables without times."""

import datetime as dt

import numpy as np
import pytest

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

import hmrnn_core as hmrnn
from tests.support import cases, contract
from tests.support.tables import names_of, read, symbols_of

MODEL = hmrnn.HMM(*cases.SMALL)
WAVES = ["w1", "w2", "w3"]
WIDE = {"id": [9, 4], "w1": ["well", None], "w2": ["well", "ill"], "w3": ["ill", ""], "n": [2, 3]}


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def table(request):
    return request.param


def test_a_wide_table_keeps_its_rows_in_order(table):
    with pytest.raises(TypeError, match="from_wide"):
        hmrnn.fit(table(WIDE), n_states=2)
    with pytest.raises(ValueError, match="from_wide"):
        hmrnn.Sequences.from_frame(table(WIDE), id="id", value=WAVES)
    data = hmrnn.Sequences.from_wide(table(WIDE), columns=WAVES, id="id", weight="n", step=2)
    assert names_of(data) == [["well", "well", "ill"], [None, "ill", None]]
    assert (data.ids.tolist(), data.weights.tolist(), data.step) == ([9, 4], [2, 3], 2)
    assert hmrnn.Sequences.from_wide(table(WIDE), columns=WAVES).ids.tolist() == [0, 1]


def test_results_join_back_to_a_wide_table(table):
    frame = table({"id": ["b", None, "a"], "w1": [0, None, 1], "w2": [1, None, None]})
    data = hmrnn.Sequences.from_wide(frame, columns=["w1", "w2"], id="id")
    first, second = MODEL.smooth([[0, 1], [1, -1]])
    expected = [first, np.full((2, 2), np.nan), second]
    np.testing.assert_array_equal(data.to_rows(MODEL.smooth(data)), expected)
    np.testing.assert_array_equal(data.from_rows([[1, 2], [3, 4], [5, 6]]), [[1, 2], [5, 6]])


def test_waves_that_were_read_as_different_types(table):
    frame = table({"w1": [0, 1], "w2": ["1", "."], "w3": [None, 10.0]})
    with pytest.raises(ValueError, match=r"'\.' at row 1, column 'w2'"):
        hmrnn.Sequences.from_wide(frame, columns=WAVES)
    data = hmrnn.Sequences.from_wide(frame, columns=WAVES, missing=".")
    assert (data.labels, symbols_of(data)) == (None, [[0, 1, -1], [1, -1, 10]])
    with pytest.raises(ValueError, match="10 at row 1, column 'w3'"):
        MODEL.log_likelihood(data)


def test_waves_keep_their_categories():
    frame = pd.DataFrame({"w1": ["b"], "w2": ["B"]})
    with pytest.raises(ValueError, match="make them categorical"):
        hmrnn.Sequences.from_wide(frame, columns=frame.columns)
    for kind, labels in (("category", "Bb"), (pd.CategoricalDtype(list("bcB")), "bcB")):
        data = hmrnn.Sequences.from_wide(frame.astype(kind), columns=frame.columns)
        assert (data.labels, names_of(data)) == (tuple(labels), [["b", "B"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "w1"}, "list the waves"),
        ({"columns": set(WAVES)}, "in order"),
        ({"columns": []}, "empty"),
        ({"columns": ["w1", "w4"]}, "'w4'; name one of"),
        ({"columns": ["id", "w1"], "id": "id"}, "'id' is named twice"),
        ({"columns": ["w1"], "id": "same"}, "id 1 is in rows 0 and 1.*from_frame"),
    ],
)
def test_bad_wide_tables(table, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        hmrnn.Sequences.from_wide(table(WIDE | {"same": [1, 1]}), **options)


def test_an_id_of_several_columns(table):
    frame = table({"site": list("baab"), "n": [1, 2, 1, 1], "t": [1, 0, 0, 0], "v": [3, 1, 0, 2]})
    data = hmrnn.Sequences.from_frame(frame, id=["site", "n"], time="t", value="v")
    assert data.ids.tolist() == [("a", 1), ("a", 2), ("b", 1)]
    assert symbols_of(data) == [[0], [1], [2, 3]]
    with pytest.raises(ValueError, match=r"2 at row 3 \(id \('b', 1\)\)"):
        MODEL.log_likelihood(data)


def test_without_id_or_time(table):
    frame = table({"i": [2, 1, 2, 1], "t": [3, 2, 1, 0], "v": [0, 1, None, 3]})
    for options, expected in (
        ({"time": "t"}, [[3, -1, 1, 0]]),
        ({"id": "i"}, [[1, 3], [0, -1]]),
        ({}, [[0, 1, -1, 3]]),
    ):
        data = hmrnn.Sequences.from_frame(frame, value="v", **options)
        assert (symbols_of(data), data.step) == (expected, 1 if "time" in options else None)
        assert data.to_rows(expected).tolist() == [0, 1, -1, 3]
    lone = hmrnn.Sequences.from_frame(table({"v": [0, None, 1]}), value="v")
    assert symbols_of(lone) == [[0, -1, 1]]


def test_streams_without_times_continue_by_id():
    first = hmrnn.Sequences.from_wide(
        pd.DataFrame({"i": [1, 2], "v": [0, 1]}), columns=["v"], id="i"
    )
    second = hmrnn.Sequences.from_frame(pd.DataFrame({"i": [2, 2], "v": [0, 0]}), id="i", value="v")
    result = MODEL.filter(second, after=MODEL.filter(first))
    contract.assert_posterior(result.filtered[0], MODEL.filter([1, 0, 0]).filtered[0, 1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"time": "t"}, "0 id columns.*had 1"), ({"id": "i"}, "give both a time")],
)
def test_streams_whose_layout_changes(options, message):
    second = hmrnn.Sequences.from_frame(
        pd.DataFrame({"i": [7], "t": [1], "v": [0]}), value="v", **options
    )
    with pytest.raises(ValueError, match=message):
        MODEL.filter(second, after=MODEL.filter(read(pd.DataFrame, [0], step=1)))


def stream(*ids):
    result = None
    for time, column in enumerate(ids):
        result = MODEL.filter(read(pd.DataFrame, [time], ids=column, step=1), after=result)
    return result.filtered[0][0]


@pytest.mark.parametrize(
    ("first", "later"),
    [(7, "7"), ("7", 7), ("007", 7.0), ("P1", "p1 "), (dt.datetime(2020, 1, 1), "2020-01-01")],
    ids=str,
)
def test_a_streams_ids_change_type_or_spelling(first, later):
    for between in ([], [[first + first] if isinstance(first, str | int) else [first]]):
        with pytest.raises(ValueError, match="in an earlier table, in another type or spelling"):
            stream([first], *between, [later])


def test_ids_that_are_the_same_or_declared_different():
    contract.assert_posterior(stream([7], [7.0]), MODEL.filter([0, 0]).filtered[0, 1])
    apart = stream(pd.Categorical(["a"]), pd.Categorical(["A"]))
    contract.assert_posterior(apart, MODEL.filter([0]).filtered[0, 0])
