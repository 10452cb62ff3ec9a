"""Fits to real data against other programs' fits, read from the folder in HMRNN_DATA."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from bench.suites.fitting.data import BEST_KNOWN, read_sequences
from tests.support import agreement, contract, fits, references

# The precision that the reference files promise: at given parameters, and for a converged fit.
SCORE_TOLERANCE = 1e-5
FIT_TOLERANCE = 1e-3

CAV = ("cav", "dt_progressive")
ICECREAM = [("icecream", "eisner_with_stop"), ("icecream", "no_stop")]
ENGLISH = ("english", "k2")


def load(name, case_id):
    """A data set's sequences, and one of its reference fits."""
    folder, description, case = references.find(name, case_id)
    sequences = read_sequences(folder, description)
    if "append_symbol" in case["model"]:
        sequences = [[*each, case["model"]["append_symbol"]] for each in sequences]
    return hmrnn.Sequences(sequences), case


def parameters(entry):
    stored = entry["params"]
    return stored["initial"], stored["transition"], stored["emissions"][0]["probs"]


@pytest.mark.parametrize(("name", "case_id"), [CAV, ENGLISH, *ICECREAM])
def test_iterates(name, case_id):
    data, case = load(name, case_id)
    start = hmrnn.HMM(*parameters(case["start"]))
    assert case["em_steps"]
    for step in case["em_steps"]:
        fit = hmrnn.fit(data, start=start, method="baum-welch", max_iter=step["n"], tol=0)
        assert fit.history[0] == pytest.approx(case["start"]["loglik"], abs=SCORE_TOLERANCE)
        assert fit.log_likelihood == pytest.approx(step["loglik"], abs=SCORE_TOLERANCE)
        fitted = agreement.parameters_of(fit.model)
        for actual, expected in zip(fitted, parameters(step), strict=True):
            contract.assert_posterior(actual, expected)


@pytest.mark.parametrize(("name", "case_id"), [CAV, ENGLISH, *ICECREAM])
def test_scores_at_the_reference_optimum(name, case_id):
    data, case = load(name, case_id)
    model = hmrnn.HMM(*parameters(case))
    total = model.expected_counts(data).log_likelihood.sum()
    assert total == pytest.approx(case["loglik"], abs=SCORE_TOLERANCE)
    best = model.viterbi(data).log_probability.sum()
    assert best == pytest.approx(case["extra"]["viterbi_logprob"], abs=SCORE_TOLERANCE)


@fits.every_method
@pytest.mark.parametrize(("name", "case_id"), [CAV, *ICECREAM])
def test_converges_with_absorbing_states_and_zeros_intact(name, case_id, method):
    data, case = load(name, case_id)
    start = parameters(case["start"])
    fit = hmrnn.fit(data, start=hmrnn.HMM(*start), method=method)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(case["loglik"], abs=FIT_TOLERANCE)
    for fitted, given in zip(agreement.parameters_of(fit.model), start, strict=True):
        contract.assert_zeros_kept(fitted, np.equal(given, 0))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("name", "case_id"), BEST_KNOWN)
def test_default_fit_reaches_the_best_known_value(name, case_id, seed):
    data, case = load(name, case_id)
    fit = hmrnn.fit(data, n_states=case["model"]["n_states"], seed=seed)
    assert fit.converged
    assert fit.log_likelihood >= case["loglik"] - 0.01
    assert case["n_free_params"] in (None, fit.n_parameters)
    assert fit.standard_errors().identifiable


def test_standard_errors_of_a_clinical_fit():
    folder, description, case = references.find("pbcseq", "missing_visits")
    sequences = read_sequences(folder, description)
    fit = hmrnn.fit(sequences, start=hmrnn.HMM(*parameters(case), normalize=True), tol=1e-10)
    assert (fit.standard_errors().status["emission"] == "estimated").any()
    fits.assert_errors(fit, fits.Oracle(sequences))
