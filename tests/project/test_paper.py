"""The rerun of the paper's experiments, on a reduced grid."""

import re
import shutil

import numpy as np
import pytest

for needed in ("hmmlearn", "matplotlib", "pandas", "scipy"):
    pytest.importorskip(needed)

import hmrnn_core as hmrnn
from examples.paper import __main__ as paper
from examples.paper import agreement, cohorts, published, recovery
from tests.fitting.test_real_data import FIT_TOLERANCE
from tests.support import contract

DESIGN = recovery.simulate([(0.95, 0.95, 0.95, 0.95), (0.95, 0.67, 0.95, 0.95)], n_starts=4)
STARTS = DESIGN.starts[0]
REPEATED = DESIGN.observations[[0, 0, 0, 0]]


def test_full_design_is_the_papers():
    truth, observations, starts = recovery.simulate()
    assert (observations.shape, starts.shape) == ((32, 200), (32, 10, 5, 2))
    assert len(np.unique(truth, axis=0)) == 32
    assert set(truth[:, [1, 2, 3, 4], [0, 1, 0, 1]].flat) == {0.95, 0.67}


def test_batched_baum_welch_makes_the_textbook_updates_and_stops_by_the_papers_rule():
    models, updates = recovery.baum_welch(STARTS, REPEATED)
    for start, model, n in zip(STARTS, models, updates, strict=True):
        given = {"start": hmrnn.HMM(*recovery.parts(start)), "method": "baum-welch", "tol": 0}
        fits = [hmrnn.fit(REPEATED[0], max_iter=i, **given).model for i in (n - 2, n - 1, n)]
        rows = np.array([np.vstack([m.initial, m.transition, m.emission]) for m in fits])
        contract.assert_posterior(model, rows[-1])
        earlier, last = abs(np.diff(rows, axis=0)).max((1, 2))
        assert last <= 1e-4 < earlier


def test_a_network_trains_in_the_batch_as_it_does_alone():
    together, updates = recovery.adam(STARTS, REPEATED)
    last = [updates.argmax()]
    alone, its_updates = recovery.adam(STARTS[last], REPEATED[last])
    assert updates.min() < updates.max() == its_updates[0]
    contract.assert_posterior(together[last], alone)


def test_networks_reach_hmmlearns_solutions():
    ours, theirs = (recovery.run(method, DESIGN) for method in (recovery.adam, recovery.hmmlearn))
    assert ours.log_likelihood.mean() == pytest.approx(theirs.log_likelihood.mean(), abs=0.05)
    assert agreement.compare(ours, theirs, DESIGN.truth).n_close == 4


def test_statistics_ignore_labels_and_notice_a_difference():
    truth = recovery.simulate().truth
    swapped = truth[:, [0, 2, 1, 4, 3]]
    swapped[:, :3] = swapped[:, :3, ::-1]
    exact, relabelled, blurred = (
        recovery.Result(models, np.arange(32.0), None, 0)
        for models in (truth, swapped, 0.3 * truth + 0.35)
    )
    assert agreement.compare(exact, relabelled, truth) == (pytest.approx(1), 32, [1, 1], [1, 1])
    apart = agreement.compare(exact, blurred, truth)
    assert apart.n_close == 0
    assert max(apart.energy + apart.mann_whitney) < 0.01


@pytest.mark.parametrize("assessment", published.TABLES)
def test_simulated_cohort_follows_the_table(assessment):
    table = published.TABLES[assessment][-1]
    cohort, truth = cohorts.simulate(table)
    assert np.bincount(cohort.data.lengths).tolist() == [0, 0, 0, 91, 106, 229]
    for actual, given in zip(truth[:3], table[:3], strict=True):
        contract.assert_posterior(actual, given)
    fit = cohorts.augmented(cohort, cohorts.PAPER_TOLERANCE)
    total, true_total = (c.log_likelihood + c.head_log_likelihood for c in (fit, truth))
    assert total > true_total


def test_liver_patients_reach_the_reference_fits():
    cohort = cohorts.liver_patients()
    covariates = cohorts.covariates_only(cohort, cohorts.TIGHT_TOLERANCE)
    assert covariates.log_likelihood == pytest.approx(-960.689277, abs=FIT_TOLERANCE)  # depmixS4
    both = cohorts.augmented(cohort, cohorts.TIGHT_TOLERANCE)
    total = both.log_likelihood + both.head_log_likelihood
    assert total == pytest.approx(-1383.287766, abs=FIT_TOLERANCE)


@pytest.mark.slow
def test_one_command_refreshes_every_block_and_plot_and_keeps_the_prose(tmp_path):
    page = tmp_path / "paper.md"
    shutil.copy(paper.DOCS / page.name, page)
    block = re.compile(r"(<!-- \w+ -->).*?(<!-- end -->)", re.DOTALL)
    stale = block.sub(r"\1STALE\2", page.read_text())
    page.write_text(stale)
    paper.main(DESIGN, tmp_path)
    text = page.read_text()
    assert "STALE" not in text
    assert block.sub(r"\1STALE\2", text) == stale
    images = {f"images/{path.name}" for path in (tmp_path / "images").iterdir()}
    assert images == set(re.findall(r"images/[\w-]+\.png", text))
