"""The random-shape benchmark's draws, checks, estimates and verdicts."""

import numpy as np
import pytest

pytest.importorskip("hmmlearn")

from bench.harness.answers import WrongAnswerError
from bench.report.figures import Figures
from bench.report.rows import TIME, Row
from bench.suites.surface import cases, drawn, ours, peers
from bench.suites.surface.cases import Case
from bench.suites.surface.truth import Truth

RAGGED = Case(3, 4, 6, 200, uneven=True, missing=True)


def test_drawn_cases_span_the_ranges_and_stay_within_them():
    many = [cases.draw(0, index) for index in range(2000)]
    sizes = np.array([(c.n_states, c.n_symbols, c.n_sequences, c.n_steps) for c in many])
    limits = np.array([512, 50_000, 10**6, 10**7])
    assert list(sizes.min(0)) == [2, 2, 1, 1]
    assert np.all((limits / 3 < sizes.max(0)) & (sizes.max(0) <= limits))
    assert max(case.n_states * case.total_steps for case in many) <= 1e8
    assert len({(case.chain, case.dtype) for case in many[3:11]}) == 8
    assert len({(case.uneven, case.missing) for case in many}) == 4
    assert many[5] == cases.draw(0, 5) != cases.draw(1, 5)


def test_uneven_data_has_as_many_steps_as_the_peers_get():
    data = RAGGED.data()
    assert data.lengths.sum() == data.symbols.size == RAGGED.total_steps
    assert 0 < 10 * data.lengths.min() < data.lengths.max()
    assert set(data.symbols) == {-1, 0, 1, 2, 3}


@pytest.mark.parametrize("n_steps", [1, 5])
@pytest.mark.parametrize("chain", cases.CHAINS)
def test_our_calls_and_the_plain_loops_agree(chain, n_steps):
    case = Case(3, 4, 6, n_steps, chain=chain, uneven=True, missing=True)
    outcomes = ours.measure(case, ours.CALLS, 0)
    assert {row["status"] for row in outcomes.values()} == {"ok"}, outcomes


@pytest.mark.parametrize("call", ours.CALLS)
def test_the_answer_of_another_problem_is_refused(call):
    data = RAGGED.data()
    if call.startswith("pack"):
        other = data._replace(lengths=data.lengths[::-1])
    else:
        other = data._replace(parameters=tuple(np.roll(p, 1, -1) for p in data.parameters))
    answer = getattr(ours.Ours(other), call)()
    with pytest.raises(WrongAnswerError):
        getattr(Truth(data, "float64"), call)(*answer)


@pytest.mark.parametrize("constant", [1e-5, 0.3])
def test_an_extended_time_counts_the_constant_once_and_times_only_short_parts(constant):
    timed = []

    def time_of(size):
        timed.append(constant + 1e-5 * size)
        return timed[-1]

    assert peers.extend(time_of, 4, 10**7) == (pytest.approx(constant + 100), True)
    assert max(timed) < 2
    assert peers.extend(time_of, 4, 100) == (constant + 1e-5 * 100, False)


@pytest.mark.parametrize("peer", peers.PEERS, ids=lambda peer: f"{peer.adapter.name}-{peer.call}")
def test_each_call_of_a_peer_is_right(peer, process_for):
    outcome = process_for(peer.adapter).submit(peers.measure, peer, Case(3, 4, 5, 4), 0).result()
    if outcome.get("reason", "").endswith("not installed"):
        pytest.skip(outcome["reason"])
    assert outcome["status"] == "ok", outcome


@pytest.mark.parametrize(
    ("case", "call", "peer_s", "share", "goal"),
    [
        (Case(16, 4, 1000, 10), "counts", 7, 0.9, "at least 8x, MISSED"),
        (Case(16, 4, 100, 100), "smooth", 7, 0.1, "at least 2x, met"),
        (Case(16, 4, 100, 99), "counts", 7, 0.1, "at least 2x, met"),
        (Case(100, 4, 100, 100), "counts", 1, 0.6, "at least 2x or 70% of peak (60%), MISSED"),
        (Case(100, 4, 100, 100), "counts", 1, 0.72, "at least 2x or 70% of peak (72%), met"),
        (Case(100, 4, 100, 100), "smooth", 1, 0.72, "at least 2x, MISSED"),
        (Case(100, 4, 100, 100), "pack_list", 1, 0.1, "-"),
    ],
)
def test_a_call_is_judged_against_the_fastest_peer(case, call, peer_s, share, goal):
    row = Row(case=f"seed 3, case 1: {case}", call=call)
    times = {"hmrnn": 1, "slow": 99, "fast": peer_s}
    rows = [row.by(name).holding(TIME, time, "s") for name, time in times.items()]
    (line,) = drawn.lines(Figures([*rows, row.holding("share of peak", share, "share")]))
    assert line["Goal"] == goal


def test_command_reports_every_part(run):
    rows, text = run(
        "surface --shape 3,3,2,1500 --dtype float64 --peers hmmlearn --calls counts baum_welch"
    )
    assert {row.part for row in rows} == {"drawn", "left-to-right", "fallback"}
    assert text.count("| hmmlearn, ") == 2
    assert all(goal in text for goal in ("at most 1.5x, ", "at least 3x, "))
    assert "Not timed" not in text
