"""The embedding suite's logic, on a tiny shape."""

from bench.suites.embedding import cases, suite

TINY = "embedding --shape 2,3,3,5 --backend eager"


def test_every_use_agrees_with_the_loop_and_is_reported(run):
    rows, text = run(TINY)
    assert [row.call for row in rows if row.variant == "hmrnn"] == list(suite.uses("eager"))
    assert [row.call for row in rows if row.variant == "torch-loop"] == list(suite.GOALS)
    assert "at least" not in text  # goals belong to the usual shape


def test_a_wrong_gradient_is_named_and_sets_the_exit_status(run, monkeypatch):
    def mistaken(size):
        case = cases.log_densities(size)
        return case._replace(ours=lambda a, b, c: case.loop(a, 2 * b - b.detach(), c))

    monkeypatch.setattr(suite, "uses", lambda _: {"mistaken": mistaken})
    _, text = run(TINY, status=1)
    assert "wrong: transition gradient off by" in text
