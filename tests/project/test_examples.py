"""The examples, as a user runs them and against other programs' fits in HMRNN_DATA."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import references

pd = pytest.importorskip("pandas")

from examples import irregular_visits, neural_emissions, transition_covariates, two_channels
from tests.fitting.test_real_data import FIT_TOLERANCE, SCORE_TOLERANCE

ROOT = Path(__file__).parents[2]


def test_demo_reaches_the_same_optimum_both_ways(tmp_path):
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "demo.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        text=True,
    )
    baum_welch, network, truth = (
        [float(score) for score in re.findall(rf"{re.escape(name)} +(-\d+\.\d\d)", output)]
        for name in ("Baum-Welch", "HMRNN (Adam)", "true model")
    )

    assert baum_welch[0] == network[0] == -992.00  # depmixS4 1.5-1 reaches -992.0013
    assert network[1] == pytest.approx(baum_welch[1], abs=0.05)
    assert baum_welch[1] > truth[0]


def outside(name, case_id):
    """A data set as a frame, and one of its reference fits."""
    folder, _, case = references.find(name, case_id)
    return pd.read_csv(folder / "data.csv"), case


def printed(example, capsys):
    """The decimal numbers on each line that an example prints under its heading."""
    with torch.random.fork_rng(devices=[]):
        example.main()
    lines = capsys.readouterr().out.splitlines()[1:]
    return np.array([re.findall(r"-?\d+\.\d+", line) for line in lines], float)


def regressions(entry):
    """LMest's layout as the example's: start in state 1, leave state 0, leave state 1."""
    initial = np.array(entry["initial_coef"])
    moves = np.array(entry["transition_coef"])
    return np.stack([initial[:, 1], moves[0, :, 1], moves[1, :, 0]])


def test_transition_covariates_match_lmest():
    frame, case = outside("srhs", "covariates_k2")
    model = transition_covariates.Model(frame, case["model"]["transition_covariates"])
    logs = np.log(case["params"]["emissions"][0]["probs"])
    theirs = torch.tensor(np.append(regressions(case["params"]), logs[:, 1:] - logs[:, :1]))
    errors = regressions(case["se"])
    assert -model.loss(theirs).item() == pytest.approx(case["loglik"], abs=SCORE_TOLERANCE)
    np.testing.assert_allclose(model.split(model.standard_errors(theirs))[0], errors, rtol=1e-8)

    ours = model.fit()
    assert -model.loss(ours).item() == pytest.approx(case["loglik"], abs=FIT_TOLERANCE)
    np.testing.assert_allclose(model.split(model.standard_errors(ours))[0], errors, rtol=1e-2)


def test_irregular_visits_match_msm():
    frame, case = outside("cav", "ct_misc")
    fit = irregular_visits.fit(frame)
    assert fit.log_likelihood == pytest.approx(case["loglik"], abs=FIT_TOLERANCE)
    np.testing.assert_allclose(fit.rates, np.triu(case["params"]["Q"], 1), atol=1e-3)
    np.testing.assert_allclose(fit.emission, case["params"]["emissions"][0]["probs"], atol=1e-3)


def test_two_channels_match_depmixs4():
    frame, case = outside("speed", "two_channel_transition_cov")
    log_likelihood, model = two_channels.fit(frame)
    assert log_likelihood == pytest.approx(case["loglik"], abs=FIT_TOLERANCE)
    times, answers = case["params"]["emissions"]
    found = torch.stack([model.mean, model.log_sd.exp(), model.accuracy.sigmoid()]).detach()
    expected = times["mean"], times["sd"], np.array(answers["probs"])[:, 1]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_transition_covariates_find_that_albumin_protects(capsys):
    estimates, errors = printed(transition_covariates, capsys).T
    assert (errors > 0).tolist() == [True] * 9
    assert estimates[2] < -3 * errors[2]


def test_irregular_visits_recover_the_simulated_rates(capsys):
    found, truth = printed(irregular_visits, capsys).T
    assert len(found) == 5
    np.testing.assert_allclose(found, truth, rtol=0.2)


def test_two_channels_recover_the_simulated_states(capsys):
    found = printed(two_channels, capsys)
    np.testing.assert_allclose(found[:, :3], [(5.5, 0.25, 0.5), (6.4, 0.25, 0.9)], atol=0.05)
    np.testing.assert_allclose(found[:, 3], 5, atol=1)


def test_neural_emissions_do_nearly_as_well_as_the_truth(capsys):
    network, truth = printed(neural_emissions, capsys)
    np.testing.assert_allclose(network, truth, atol=0.01)
