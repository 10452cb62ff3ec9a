"""The random-shape benchmark's draws, checks, estimates and verdicts. No test depends on a time."""

import numpy as np
import pytest

pytest.importorskip("hmmlearn")

from bench import verdicts
from bench.answers import WrongAnswerError
from bench.isolation import fresh_process
from bench.surface import cases, drawn, ours, peers
from bench.surface.__main__ import main
from bench.surface.cases import Case
from bench.surface.truth import Truth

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


@pytest.mark.parametrize("module", sorted({peer.adapter.module for peer in peers.PEERS}))
def test_each_call_of_a_peer_is_right(module):
    with fresh_process() as process:
        for peer in (peer for peer in peers.PEERS if peer.adapter.module == module):
            outcome = process.submit(peers.measure, peer, Case(3, 4, 5, 6), 0).result()
            if outcome.get("reason", "").endswith("not installed"):
                pytest.skip(outcome["reason"])
            assert outcome["status"] == "ok", (peer, outcome)


@pytest.mark.parametrize("constant", [1e-5, 0.3])
def test_an_extended_time_counts_the_constant_once_and_times_only_short_parts(constant):
    timed = []

    def time_of(size):
        timed.append(constant + 1e-5 * size)
        return timed[-1]

    assert peers.extend(time_of, 4, 10**7) == (pytest.approx(constant + 100), True)
    assert max(timed) < 2
    assert peers.extend(time_of, 4, 100) == (constant + 1e-5 * 100, False)


def timed(seconds):
    return {"status": "ok", "best_s": seconds, "estimated": False}


@pytest.mark.parametrize(
    ("case", "call", "peer_s", "goal"),
    [
        (Case(16, 4, 100, 100), "counts", 7, "8x, MISSED"),
        (Case(16, 4, 100, 100), "smooth", 7, "2x, met"),
        (Case(16, 4, 100, 99), "counts", 7, "2x, met"),
        (Case(100, 4, 100, 101), "counts", 1, "2x or 70% of peak (60%), MISSED"),
        (Case(100, 4, 100, 121), "counts", 1, "2x or 70% of peak (72%), met"),
        (Case(100, 4, 100, 120), "smooth", 1, "2x, MISSED"),
    ],
)
def test_a_call_is_judged_against_the_fastest_right_peer(case, call, peer_s, goal):
    theirs = {"slow": timed(99), "fast": timed(peer_s), "bad": {"status": "wrong", "reason": "x"}}
    line = drawn.judge(case, call, timed(1), theirs, 1e9)
    assert (line.cells["Goal"], line.margin >= 1) == (goal, goal.endswith("met"))
    assert [note.split(" on ")[0] for note in line.notes] == ["- bad, wrong"]


def test_the_worst_line_comes_first_and_a_fault_sets_the_exit_status(tmp_path):
    margins = {"unjudged": None, "good": 3, "wrong": 0, "short": 0.5}
    lines = [verdicts.Line({"Name": name}, margin) for name, margin in margins.items()]
    assert verdicts.publish(tmp_path / "t.md", "", [verdicts.Section("", "", lines)], []) == 1
    text = (tmp_path / "t.md").read_text()
    assert sorted(margins, key=text.index) == ["wrong", "short", "good", "unjudged"]
    assert "Met in 1 of 3" in text


def test_command_reports_every_part(tmp_path):
    arguments = ["--shape", "3,3,2,1500", "--dtype", "float64", "--peers", "hmmlearn"]
    arguments += ["--parts", "drawn", "left-to-right", "redo", "--calls", "counts", "baum_welch"]
    assert main([*arguments, "--seconds", "0", "--output", str(tmp_path)]) == 0
    text = (tmp_path / "surface.md").read_text()
    assert text.count("| hmmlearn, ") == 2
    assert all(goal in text for goal in ("| 1.5x, ", "| 3x, "))
    assert "Not timed" not in text


def test_reused_times_are_never_saved(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--reuse-peers", "--output", str(tmp_path)])
    assert "one run" in capsys.readouterr().err
