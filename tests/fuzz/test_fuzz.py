"""A seeded sample of the fuzzer, and its oracle against the others."""

import numpy as np
import pytest
import torch

from tests.fuzz import __main__ as command
from tests.fuzz import engine_calls, forcing, oracle, run
from tests.support import oracles, paths

N_CASES = {"across_sequences": 1100, "across_states": 700}
SOURCES = ("few_symbols", "symbols", "densities")
SHORTCUTS = {
    "speculation stood",
    "speculation fell",
    "windows",
    "scaled score",
    "scaled certify",
    "scaled track",
    "scaled transfer in chunks",
    "scaled score in chunks",
    "scaled filter in chunks",
    "scaled counts in chunks",
    "max_plus viterbi in chunks",
    "extended counts",
    "indexed on symbols",
    "indexed on symbols in chunks",
    "indexed on densities in chunks",
}


@pytest.mark.parametrize("dtype", run.DTYPES)
@pytest.mark.parametrize("layout", forcing.LAYOUTS)
def test_every_call_by_every_shortcut(layout, dtype):
    taken = set()
    for number in range(N_CASES[layout]):
        taken |= run.run_case(0, number, layout, dtype)
    wanted = SHORTCUTS | {f"check {name}" for name in run.CHECKS}
    wanted |= {"scaled float64 indexed with tangents", f"scaled {dtype} indexed"}
    wanted |= {f"{kind} in chunks" for kind in engine_calls.CHAINS.values()}
    if layout == "across_sequences":
        sizes = range(1, forcing.MOST_IN_LANES + 1)
        wanted |= {f"{k} states on {source}" for k in sizes for source in SOURCES}
    else:
        shapes = paths.shapes_across_states(dtype)
        wanted |= {"vocabulary", *(forcing.describe_shape(dtype, shape) for shape in shapes)}
    assert not wanted - taken
    assert taken & forcing.LAYOUTS.keys() == {layout}


def test_the_command_reports_a_failure_and_how_to_repeat_it(monkeypatch, capsys):
    arguments = ["--cases=90", "--layouts=across_sequences", "--dtypes=float64", "--checks=smooth"]
    assert command.main(arguments) == 0
    monkeypatch.setattr(
        oracle.Answers, "smoothed", property(lambda x: x.filtered, lambda *_: None), False
    )
    assert command.main(arguments) == 1
    lines = capsys.readouterr().out.splitlines()
    repeat = next(line for line in lines if line.startswith("python -m tests.fuzz"))
    assert command.main(repeat.split()[3:]) == 1


def draw(rng, n_steps=5, k=3):
    shapes = (k,), (n_steps - 1, k, k), (n_steps, k)
    return oracle.Potentials(*(rng.normal(0, 2, shape) for shape in shapes))


def test_oracle_sums_over_all_paths():
    initial, transition, density = draw(np.random.default_rng(0))
    transition[:] = transition[0]
    transition[:, 0, 1] = -np.inf
    found = oracle.Answers((initial, transition, density))
    expected = oracles.enumerate_paths(initial, transition[0], density)
    assert found.score == pytest.approx(expected.log_likelihood, rel=1e-14)
    best = found.best_without_shift() + found.shift
    assert best == pytest.approx(expected.best_log_probability, rel=1e-14)
    for field in ("predicted", "filtered", "smoothed", "pairs"):
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field), atol=1e-14)


def plain_filter(initial, transition, density):
    before = [initial]
    for moves, emitted in zip(transition, density, strict=False):
        before.append(((before[-1] + emitted)[:, None] + moves).logsumexp(0))
    after = torch.stack(before) + density
    return after[-1].logsumexp(0), torch.stack(before).softmax(1), after.softmax(1)


def test_oracle_has_the_derivatives_of_autograd():
    rng = np.random.default_rng(1)
    given = draw(rng)
    direction = draw(rng)
    upstream = np.array(0.7), *rng.normal(size=(2, 5, 3))
    answers = oracle.Answers(given)
    at, along, back = (tuple(map(torch.tensor, each)) for each in (given, direction, upstream))
    functional = torch.autograd.functional
    pairs = (
        (answers.filter_tangents(direction), functional.jvp(plain_filter, at, along)),
        (answers.filter_gradient(*upstream), functional.vjp(plain_filter, at, back)),
        (answers.curvature(direction), functional.vhp(lambda *x: plain_filter(*x)[0], at, along)),
    )
    for found, (_, expected) in pairs:
        for actual, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-13)
