"""The passes suite: its adapters, checks and verdicts."""

from itertools import product

import numpy as np
import pytest

from bench.adapters import NUMPY, OTHERS, OURS, TORCH, Adapter
from bench.harness import answers
from bench.harness.measure import measure, measure_all
from bench.report.figures import Figures
from bench.report.rows import TIME, Row
from bench.suites.passes.suite import comparison
from bench.workloads import WORKLOADS, Workload, upstream_weights

SMALL = Workload("small", 3, 4, 5, 4)


def enumerate_paths(problem):
    initial, transition, emission = problem.parameters
    total, counts = 0.0, [np.zeros_like(p) for p in problem.parameters]
    for symbols in problem.observations:
        paths = np.array(list(product(range(len(initial)), repeat=len(symbols))))
        uses = (paths[:, :1],), (paths[:, :-1], paths[:, 1:]), (paths, symbols)
        joint = np.hstack([initial[uses[0]], transition[uses[1]], emission[uses[2]]]).prod(axis=1)
        total += np.log(joint.sum())
        for count, index in zip(counts, uses, strict=True):
            np.add.at(count, index, joint[:, None] / joint.sum())
    return total, *counts


@pytest.fixture(scope="module")
def exact():
    return enumerate_paths(SMALL.draw("float64"))


def test_the_weighted_reference_agrees_with_path_enumeration():
    problem = SMALL.draw("float64")
    each = [enumerate_paths(problem._replace(observations=[row])) for row in problem.observations]
    weights = upstream_weights(len(each))
    for got, *parts in zip(answers.reference(problem, weighted=True), *each, strict=True):
        np.testing.assert_allclose(got, np.tensordot(weights, parts, 1), rtol=1e-12)


@pytest.mark.parametrize("factor", [1.000001, np.nan])
@pytest.mark.parametrize("part", range(4))
def test_a_wrong_answer_is_named_and_not_timed(part, factor, exact):
    expected = tuple(value * factor if i == part else value for i, value in enumerate(exact))
    outcome = measure(OTHERS["torch-loop"], SMALL, "float64", expected, 0)
    assert outcome["status"] == "wrong"
    assert answers.PARTS[part] in outcome["reason"]
    assert "best_s" not in outcome


def test_a_peer_that_would_take_too_long_is_skipped_with_the_reason(exact):
    assert measure(OTHERS["torch-loop"], WORKLOADS["long"], "float64", exact, 0) == {
        "status": "skipped",
        "reason": "would loop in Python over 1,000,000 steps",
    }


@pytest.mark.usefixtures("in_process")
def test_an_absent_or_broken_peer_does_not_stop_the_run():
    adapters = [
        Adapter("absent", "peer", "absent", ()),
        Adapter("broken", "peer", "numba_loop", (), "no_such_function"),
        OTHERS["numba-loop"],
    ]
    rows = measure_all(adapters, [SMALL], "float64", 0)
    assert [outcome["status"] for _, _, outcome in rows] == ["skipped", "failed", "ok"]


@pytest.mark.parametrize("adapter", [NUMPY, TORCH, *OTHERS.values()], ids=lambda a: a.name)
def test_adapter_agrees_with_path_enumeration(adapter, exact, process_for):
    for dtype, tolerance in (("float64", 1e-10), ("float32", 1e-5)):
        outcome = process_for(adapter).submit(measure, adapter, SMALL, dtype, exact, 0).result()
        if adapter.role == "peer" and outcome.get("reason", "").endswith("not installed"):
            pytest.skip(outcome["reason"])
        if (adapter.name, dtype) == ("hmmlearn", "float32"):
            assert outcome["status"] == "skipped"
        else:
            assert outcome["status"] == "ok", outcome
            assert outcome["error"] < tolerance


def test_parts_of_different_shapes_do_not_broadcast():
    with pytest.raises(answers.WrongAnswerError, match="shape"):
        answers.check_parts(["part"], [[1.0, 1.0]], [[1.0]], "float64")


@pytest.mark.parametrize(
    ("vectors", "dtype", "goal"),
    [
        ("AVX-512", "float64", "at least 4x, MISSED"),
        ("AVX-512", "float32", "-"),
        ("no AVX-512", "float64", "-"),
    ],
)
def test_the_ratio_is_to_the_fastest_right_peer_and_not_the_reference(vectors, dtype, goal):
    row = Row(case=str(WORKLOADS["paper"]), dtype=dtype, hardware=f"X (x, {vectors}), 2 threads")
    times = {"hmrnn": 10, "hmrnn-torch": 11, "slow": 90, "fast": 35, "numba-loop": 20}
    rows = [row.by(name).holding(TIME, 1e-6 * time, "s") for name, time in times.items()]
    rows.append(row.by("mistaken").timing({"status": "wrong", "reason": "counts off"}))
    (line,) = comparison(Figures(rows))
    assert (line["Fastest peer"], line["Ratio"], line["Goal"]) == ("fast, 35 us", "3.5x", goal)


def test_command_saves_every_variant_with_its_quantiles_and_conditions(run):
    rows, text = run("passes --shape 3,4,5,4 --peers torch-loop --dtype float64")
    times = [row for row in rows if row.measure == TIME]
    assert [row.variant for row in times] == [*(adapter.name for adapter in OURS), "torch-loop"]
    assert all(row.value <= row.q10 <= row.median <= row.q90 for row in times)
    assert all(row.date and row.hardware and "numba" in row.versions for row in rows)
    assert "| torch-loop, " in text
