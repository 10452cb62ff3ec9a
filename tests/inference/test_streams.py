"""`filter(after=)` and `forecast`, against the oracle on the whole sequences."""

import pickle
import tracemalloc

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract, oracles

SMALL = hmrnn.HMM(*cases.SMALL)
CASES = cases.HARD | {kind: cases.random_case(kind) for kind in cases.KINDS}


def check_in_pieces(case, cuts):
    """`cuts` holds, for each cut, where it falls in each sequence."""
    model = agreement.model_of(case)
    expected = agreement.exact(case)
    bounds = [[0] * len(case.lengths), *cuts, case.lengths]
    results = [None]
    for firsts, stops in zip(bounds, bounds[1:], strict=False):  # noqa: RUF007
        pieces = [each[a:b] for each, a, b in zip(case.sequences, firsts, stops, strict=True)]
        results.append(model.filter(pieces, after=results[-1]))
    total = sum(result.log_likelihood for result in results[1:])
    contract.assert_log_likelihood(total, expected.log_likelihood, case.lengths)
    for name in ("predicted", "filtered"):
        for n, wanted in enumerate(expected.each(name)):
            joined = np.concatenate([getattr(result, name)[n] for result in results[1:]])
            contract.assert_posterior(joined, wanted, what=name)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("n_cuts", [1, 2, 9])
def test_pieces_agree_with_the_whole(name, n_cuts):
    case = CASES[name]
    rng = np.random.default_rng(n_cuts)
    for _ in range(4):
        cuts = rng.integers(0, np.add(case.lengths, 1), (n_cuts, len(case.lengths)))
        check_in_pieces(case, np.sort(cuts, axis=0))


def test_a_lost_state_revives_across_any_cut():
    source = cases.HARD["only_filtering_at_risk"]
    for case in (source, cases.case(cases.FROZEN, "0x400 1x500")):
        n = case.lengths[0]
        model = agreement.model_of(case)
        exact = agreement.exact(case).inferences[0]
        (whole,) = case.sequences
        first = model.filter([whole[:cut] for cut in range(n)])
        second = model.filter([whole[cut:] for cut in range(n)], after=first)
        total = first.log_likelihood + second.log_likelihood
        contract.assert_log_likelihood(total, [exact.log_likelihood] * n, n)
        for cut, filtered in enumerate(second.filtered):
            contract.assert_posterior(filtered, exact.filtered[cut:])


def test_one_step_at_a_time():
    check_in_pieces(cases.case(cases.FROZEN, "0x340 1x345"), np.arange(1, 685)[:, None])


def test_padded_arrays_and_masks():
    case = cases.with_masks(cases.random_case(lengths=[9, 5, 4]))
    model = agreement.model_of(case)
    masks = cases.pad(case.sequences, True)
    first = model.filter(hmrnn.Sequences.from_masks(masks[:, :4]))
    rest = hmrnn.Sequences.from_masks(masks[:, 4:], lengths=[5, 1, 0])
    expected = cases.pad(agreement.exact(case).each("filtered"), 0)[:, 4:]
    contract.assert_posterior(model.filter(rest, after=first).filtered, expected)


def test_a_float32_model_carries_float64_logs():
    case = cases.HARD["lost_state_revives"]
    model = agreement.model_of(case, np.float32)
    (whole,) = case.sequences
    start = oracles.log(model.initial[None])
    result = model.filter(whole[300:], after=model.filter(whole[:300], after=start))
    assert (result.filtered.dtype, result.log_next.dtype) == (np.float32, np.float64)
    expected = agreement.exact(case, np.float32).each("filtered")[0][300:]
    contract.assert_posterior(result.filtered[0], expected, np.float32)


def test_the_state_can_be_picked_from_pickled_and_used_twice():
    first = SMALL.filter([[0, 0], [1]])
    first.filtered[1][:] = 0
    expected = SMALL.log_likelihood([1, 0]) - SMALL.log_likelihood([1])
    for after in (first, first, pickle.loads(pickle.dumps(first))):
        actual = SMALL.filter([[], [0]], after=after).log_likelihood
        contract.assert_log_likelihood(actual, [0, *expected], 2)
    actual = SMALL.filter([0], after=first.log_next[[1]]).log_likelihood
    contract.assert_log_likelihood(actual, expected, 2)


@pytest.mark.parametrize("after", [[[0.5, 0.5]], [[0, np.nan]], np.zeros((2, 2)), "x"], ids=str)
def test_bad_states(after):
    with pytest.raises((TypeError, ValueError), match="after"):
        SMALL.filter([0], after=after)


@pytest.mark.parametrize("call", ["filter", "forecast"])
def test_what_is_impossible_only_after_the_earlier_steps(call):
    model = hmrnn.HMM(cases.EVEN, cases.IDENTITY, cases.IDENTITY)
    first = model.filter([[0], [1]])
    with pytest.raises(hmrnn.ImpossibleSequenceError, match=r"sequence 1, step 2\b"):
        getattr(model, call)([[0], [-1, -1, 0, 0]], after=first)
    with pytest.raises(ValueError, match="2 at sequence 1, step 0"):
        getattr(model, call)([[0], [2]], after=first)


def tabled(frame, step=1):
    return hmrnn.Sequences.from_frame(frame, id="i", time="t", value="v", step=step)


def test_tables_continue_by_id_over_gaps_and_absences():
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"i": np.repeat(list("abcdef"), 20), "t": np.tile(range(20), 6)})
    frame = frame.assign(v=rng.integers(0, 2, 120)).sample(40, random_state=0)
    whole = tabled(frame)
    expected = whole.to_rows(SMALL.filter(whole).filtered)
    result = None
    for first, last in [(0, 1), (2, 2), (3, 2), (3, 9), (10, 10), (11, 12), (13, 19)]:
        inside = frame.t.between(first, last).to_numpy()
        data = tabled(frame[inside])
        result = SMALL.filter(data, after=result)
        contract.assert_posterior(data.to_rows(result.filtered).reshape(-1, 2), expected[inside])


@pytest.mark.parametrize(
    ("time", "steps", "message"),
    [(4, (2, 2), "id a.*4"), (7, (2, 2), "id a.*7"), (6, (2, 1), "same"), (6, (None,) * 2, "step")],
)
def test_tables_that_do_not_follow_on(time, steps, message):
    pd = pytest.importorskip("pandas")
    first, second = (pd.DataFrame({"i": ["a"], "t": [t], "v": [0]}) for t in (4, time))
    with pytest.raises(ValueError, match=message):
        SMALL.filter(tabled(second, steps[1]), after=SMALL.filter(tabled(first, steps[0])))


def test_the_published_forecast():
    assert SMALL.forecast([0]).symbols[0, 0, 0] == pytest.approx(0.644839, abs=1e-6)


@pytest.mark.parametrize("name", [*CASES, "long", "many_states"])
def test_a_forecast_is_the_filter_over_missed_visits(name):
    extra = {"long": {"lengths": [5000]}, "many_states": {"kind": "zeros", "n_states": 11}}
    case = CASES.get(name) or cases.random_case(**extra[name])
    longer = [np.append(each, [-1] * 3) for each in case.sequences]
    exact = oracles.Batch(*map(oracles.log, case.parameters), longer)
    expected = np.array([each[-3:] for each in exact.each("predicted")])
    forecast = agreement.model_of(case).forecast(case.sequences, n_steps=3)
    contract.assert_posterior(forecast.states, expected)
    contract.assert_posterior(forecast.symbols, expected @ case.emission)


def test_a_forecast_continues_a_stream():
    expected = SMALL.forecast([0, 1, 1], 2)
    first = SMALL.filter([0, 1])
    for data, after in (([1], first), ([[]], SMALL.filter([1], after=first))):
        contract.assert_posterior(SMALL.forecast(data, 2, after=after).states, expected.states)


def test_a_forecast_keeps_nothing_for_each_step():
    data = hmrnn.Sequences(np.zeros(1_000_000, np.int8))
    SMALL.forecast(data)
    tracemalloc.start()
    SMALL.forecast(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize("call", ["forecast", "sample_paths"])
def test_impossible_sequences_and_bad_counts(call):
    for case, position in cases.IMPOSSIBLE.values():
        with pytest.raises(hmrnn.ImpossibleSequenceError, match=rf"{position}\b"):
            getattr(agreement.model_of(case), call)(case.sequences)
    for count, error in ((-1, ValueError), (1.5, TypeError), (10**14, MemoryError)):
        with pytest.raises(error, match=r"n_steps|n_paths|GB"):
            getattr(SMALL, call)([0], count)
    assert np.size(getattr(SMALL, call)([0], 0)) == np.size(getattr(SMALL, call)([], 0)) == 0


def test_a_floored_state_does_not_lead_in_a_later_piece_beside_a_short_sequence():
    """The short one's last state is written out while the long one's error is still tracked."""
    model = hmrnn.HMM(cases.EVEN, cases.IDENTITY, ((1, 4e-59), (4e-59, 1)))
    first = model.filter([[-1], [-1]])
    later = [cases.symbols("0x10 1x3"), cases.symbols("0")]
    forecast = model.forecast(later, after=first)
    contract.assert_posterior(forecast.states[0, 0], [1, 0])
