"""Laws that hold for every model, on inputs that hypothesis picks."""

import itertools
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
N_STATES = 2
N_SYMBOLS = 3

entries = st.sampled_from([0, 1e-300, 1e-200, 1e-100, 1e-30, 1e-8]) | st.floats(0.01, 1)


def distributions(size):
    rows = st.lists(entries, min_size=size, max_size=size).filter(any)
    return rows.map(lambda row: np.array(row) / sum(row))


models = st.tuples(
    distributions(N_STATES),
    st.tuples(*[distributions(N_STATES)] * N_STATES),
    st.tuples(*[distributions(N_SYMBOLS)] * N_STATES),
)
runs = st.lists(st.tuples(st.integers(-1, N_SYMBOLS - 1), st.integers(1, 30)), max_size=5)
sequences = runs.map(lambda each: " ".join(f"{symbol}x{count}" for symbol, count in each))
any_cases = st.builds(
    lambda model, rows: cases.case(model, *rows),
    models,
    st.lists(sequences, min_size=1, max_size=4),
)
precisions = st.sampled_from([np.float64, np.float32])


@st.composite
def possible_cases(draw):
    model = draw(models)
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    lengths = draw(st.lists(st.integers(0, 40), min_size=1, max_size=10))
    return cases.case(model, *(cases.possible_sequence(model, n, rng, 0.1) for n in lengths))


@quick
@given(any_cases, precisions)
def test_scores_and_gradients_are_exact_whether_or_not_the_data_is_possible(case, precision):
    agreement.check_log_likelihood(case, precision)
    agreement.check_torch(case, precision)


@quick
@given(possible_cases(), precisions)
def test_posteriors_are_exact(case, precision):
    for call in agreement.POSTERIOR_CALLS:
        agreement.CHECKS[call](case, precision)


@quick
@given(models)
def test_likelihoods_of_all_sequences_sum_to_one(model):
    everything = np.array(list(itertools.product(range(N_SYMBOLS), repeat=4)))
    contract.assert_posterior(np.exp(hmrnn.HMM(*model).log_likelihood(everything)).sum(), 1)


@quick
@given(any_cases)
def test_a_score_does_not_depend_on_the_rest_of_the_batch(case):
    model = agreement.model_of(case)
    alone = [model.log_likelihood([each])[0] for each in case.sequences]
    contract.assert_log_likelihood(model.log_likelihood(case.sequences), alone, case.lengths)


@quick
@given(any_cases, st.integers(1, 20))
def test_missed_visits_at_the_end_change_no_score(case, n_missed):
    longer = replace(case, sequences=[np.append(each, [-1] * n_missed) for each in case.sequences])
    actual = agreement.model_of(case).log_likelihood(longer.sequences)
    contract.assert_log_likelihood(actual, agreement.exact(case).log_likelihood, longer.lengths)


@quick
@given(possible_cases())
def test_counts_add_up_to_the_size_of_the_data(case):
    counts = agreement.model_of(case).expected_counts(case.sequences)
    observed = np.concatenate(case.sequences)
    n_started = np.count_nonzero(case.lengths)
    contract.assert_counts(counts.initial.sum(), n_started)
    contract.assert_counts(counts.transition.sum(), len(observed) - n_started)
    by_symbol = np.bincount(observed[observed >= 0], minlength=N_SYMBOLS)
    contract.assert_counts(counts.emission.sum(0), by_symbol)
