"""Calendar steps, and a model that remembers its step."""

import datetime as dt
import re

import numpy as np
import pytest
import torch

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import agreement, cases, contract
from tests.support.tables import read, symbols_of

DAY = dt.timedelta(days=1)
PLAIN = hmrnn.HMM(*cases.SMALL)
YEARLY = hmrnn.HMM(*cases.SMALL, step=1)


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def table(request):
    return request.param


def dates(text):
    return [dt.date.fromisoformat(each) for each in text.split()]


def advised_step(error):
    return eval(re.search(r"step=('\w+'|[\w.]+(\(.*?\))?)", str(error.value))[1], {"datetime": dt})


@pytest.mark.parametrize(
    ("times", "step", "length"),
    [
        (dates("2020-11-01 2020-12-01 2021-01-01"), "month", 3),
        (dates("2020-01-31 2020-02-29 2020-04-30"), "month", 4),
        (dates("1969-11-12 1969-12-15 1970-01-10"), "month", 3),
        (dates("2020-03-31 2020-06-30 2020-12-31"), "quarter", 4),
        (dates("2019-06-01 2020-06-20 2023-05-15"), "year", 5),
        (dates("2021-01-04 2021-02-01 2021-03-29"), 28 * DAY, 4),
        ([0, 6, 18], 6, 4),
        ([0.7, 0.8, 1.0], 0.1, 4),
    ],
    ids=str,
)
def test_the_step_that_an_error_advises_is_right(table, times, step, length):
    with pytest.raises(ValueError, match="uneven") as error:
        read(table, times)
    assert advised_step(error) == step
    data = read(table, times, step=advised_step(error))
    assert (data.step, data.lengths.tolist()) == (step, [length])


def test_thirty_days_are_not_a_month(table):
    with pytest.raises(ValueError, match=r"off the grid.*step='month'"):
        read(table, dates("2020-11-01 2020-12-01 2021-01-01"), step=30 * DAY)


def test_a_visit_belongs_to_the_month_that_it_falls_in(table):
    data = read(table, dates("2020-04-30 2020-01-31 2020-02-01"), [2, 0, 1], step="month")
    assert symbols_of(data) == [[0, 1, -1, 2]]
    with pytest.raises(ValueError, match=r"duplicate.*row 1.*each id and month"):
        read(table, dates("2020-01-01 2020-01-31"), step="month")


def test_months_follow_the_local_calendar():
    """London's midnights are in the month before, by UTC, only in summer."""
    naive = pd.date_range("2021-02-01", periods=4, freq="MS")
    zoned = naive.tz_localize("Europe/London")
    in_polars = pl.Series(naive.to_numpy()).dt.replace_time_zone("Europe/London")
    with_offsets = pd.Series([dt.datetime.fromisoformat(str(t)) for t in zoned], dtype=object)
    for table, times in ((pd, zoned), (pl, in_polars), (pd, with_offsets)):
        assert read(table.DataFrame, times, step="month").lengths.tolist() == [4]


@pytest.mark.parametrize(
    ("frequency", "step"),
    [("M", "month"), ("Q", "quarter"), ("Q-JAN", "quarter"), ("Y", "year"), ("W", 7 * DAY)],
)
def test_periods(frequency, step):
    periods = pd.period_range("2020-11-01", periods=4, freq=frequency)
    assert read(pd.DataFrame, periods).step == step
    with pytest.raises(ValueError, match="uneven") as error:
        read(pd.DataFrame, periods[[0, 1, 3]])
    assert advised_step(error) == step
    assert symbols_of(read(pd.DataFrame, periods[[0, 1, 3]], step=step)) == [[0, 0, -1, 0]]


@pytest.mark.parametrize("times", [[202011, 202012, 202101], [20201130, 20201201, 20201202]])
@pytest.mark.parametrize("step", [None, 1])
def test_dates_written_as_digits(table, times, step):
    with pytest.raises(ValueError, match=r"dates written as digits.*convert them"):
        read(table, times, step=step)


def test_calendar_steps_need_dates(table):
    for times in ([2020, 2021], [DAY, 2 * DAY]):
        with pytest.raises(TypeError, match="step is 1 year, but the times are"):
            read(table, times, step="year")


def test_the_step_of_data():
    assert read(pd.DataFrame, [3, 8]).step == 5
    assert read(pd.DataFrame, (2000 + np.arange(3) / 10).astype(np.float32)).step == 0.1
    assert read(pd.DataFrame, [3]).step is None
    assert hmrnn.Sequences([0, 1]).step is None


@pytest.mark.parametrize("call", [*agreement.NUMPY_CALLS, "forecast", "sample_paths"])
@pytest.mark.parametrize("step", [None, 5])
def test_a_model_refuses_a_table_of_another_step(call, step):
    with pytest.raises(ValueError, match="step of 5, but the model's is 1") as error:
        getattr(YEARLY, call)(read(pd.DataFrame, [0, 5], step=step))
    mended = read(pd.DataFrame, [0, 5], step=advised_step(error))
    assert YEARLY.log_likelihood(mended) == PLAIN.log_likelihood([0, -1, -1, -1, -1, 0])


def test_steps_of_other_kinds_differ():
    daily = read(pd.DataFrame, dates("2020-07-01 2020-07-02"))
    for step in (1, "month", DAY / 24):
        with pytest.raises(ValueError, match="step of 1 days") as error:
            hmrnn.HMM(*cases.SMALL, step=step).log_likelihood(daily)
        assert advised_step(error) == step
    same = hmrnn.HMM(*cases.SMALL, step=pd.Timedelta(hours=24))
    assert same.log_likelihood(daily) == PLAIN.log_likelihood([0, 0])


def test_data_of_the_same_step_or_of_none_is_accepted():
    untimed = hmrnn.Sequences.from_frame(pd.DataFrame({"v": [0, 0]}), value="v")
    for data in (read(pd.DataFrame, [4.0, 5.0]), untimed, [0, 0]):
        assert YEARLY.log_likelihood(data) == PLAIN.log_likelihood([0, 0])


def test_a_network_checks_the_step():
    net = hmm.HMRNN.from_hmm(YEARLY)
    with pytest.raises(ValueError, match="step=1"):
        net(read(pd.DataFrame, [0, 5]))
    assert torch.equal(net(read(pd.DataFrame, [0, 1])), net([[0, 0]]))


def test_a_compiled_network_takes_dated_data():
    net = hmm.HMRNN.from_hmm(hmrnn.HMM(*cases.SMALL, step=DAY))
    data = read(pd.DataFrame, dates("2020-07-01 2020-07-02"))
    compiled = torch.compile(net, fullgraph=True, backend="eager")
    contract.assert_log_likelihood(-compiled(data).detach(), PLAIN.log_likelihood([0, 0]), 2)


def test_a_stream_of_single_visits_uses_the_models_step():
    model = hmrnn.HMM(*cases.SMALL, step="month")
    times = pd.DatetimeIndex(["2021-02-01", "2021-05-01"], tz="Europe/London")
    first = model.filter(read(pd.DataFrame, times[:1]))
    second = model.filter(read(pd.DataFrame, times[1:], [1]), after=first)
    contract.assert_posterior(second.filtered[0][0], PLAIN.filter([0, -1, -1, 1]).filtered[0, -1])


@pytest.mark.parametrize(
    ("times", "step"),
    [
        ([202051, 202052, 202101], None),
        ([20203, 20204, 20211], 1),
        ([20200101, 20200201, 20200301], 1),
    ],
)
def test_weeks_quarters_and_days_as_digits(times, step):
    with pytest.raises(ValueError, match="dates written as digits"):
        read(pd.DataFrame, times, [0, 1, 0], step=step)


@pytest.mark.parametrize(
    ("dates", "step"),
    [
        (["2021-01-01", "2022-01-01", "2023-01-01"], "year"),
        (["2020-12-05", "2021-01-05", "2021-02-05"], "month"),
        (["2021-01-05", "2021-02-04", "2021-03-06"], np.timedelta64(30, "D")),
    ],
)
def test_equal_gaps_that_keep_the_day_of_the_month_are_a_calendar_step(dates, step):
    assert read(pd.DataFrame, pd.to_datetime(dates), [0, 1, 0]).step == step


def test_equal_gaps_across_daylight_saving():
    times = pd.date_range("2021-03-26", periods=6, tz="UTC").tz_convert("Europe/Paris")
    assert read(pd.DataFrame, times, [0, 1] * 3).lengths.tolist() == [6]
