"""Methods that a subclass overrides are called as hmmlearn calls them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.hmmlearn_models import (
    LENGTHS,
    ONE_OF_EACH,
    assert_same_answers,
    assert_same_fit,
    build,
    class_of,
    draw,
    ours,
    pair,
    theirs,
)

base = pytest.importorskip("hmmlearn.base")

from hmrnn_core.bindings.hmmlearn import hooks, symbols

HOOKS = [
    "_init",
    "_check",
    "_compute_log_likelihood",
    "_initialize_sufficient_statistics",
    "_estep_begin",
    "_do_estep",
    "_fit_log",
    "_compute_posteriors_log",
    "_accumulate_sufficient_statistics",
    "_accumulate_sufficient_statistics_log",
    "_compute_lower_bound",
    "_do_mstep",
    "_score",
    "_score_log",
    "_decode_viterbi",
    "_decode_map",
    "score_samples",
]


def subclassed(kind, mixin, **options):
    """Our model and hmmlearn's, each with the methods of `mixin`."""
    return [
        build(type("Custom", (mixin, class_of(library, kind)), {}), kind, **options)
        for library in (ours, theirs)
    ]


def spy(hook):
    class Spy:
        pass

    def method(self, *arguments, **options):
        given = (*arguments, *options.values())
        tables = [a.copy() for a in given if isinstance(a, np.ndarray) and a.ndim == 2]
        vars(self).setdefault("calls", []).append(tables)
        return getattr(super(Spy, self), hook)(*arguments, **options)

    setattr(Spy, hook, method)
    return Spy


def assert_same_calls(kind, hook, **options):
    X = draw(kind)
    models = subclassed(kind, spy(hook), n_iter=2, **options)
    for model in models:
        model.fit(X, LENGTHS).score(X, LENGTHS)
        model.predict_proba(X, LENGTHS)
        model.decode(X, LENGTHS, "viterbi")
        if hook != "_check":  # which hmmlearn's "map" repeats for each sequence
            model.decode(X, LENGTHS, "map")
    assert_same_fit(*models)
    for mine, expected in zip(models[0].calls, models[1].calls, strict=True):
        for table, expected_table in zip(mine, expected, strict=True):
            assert_allclose(table, expected_table, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize("kind", ["CategoricalHMM", "GaussianHMM-diag"])
def test_called_as_often_and_with_the_same_arrays(kind, hook):
    assert_same_calls(kind, hook)


@pytest.mark.parametrize(
    "hook",
    [
        "_compute_likelihood",
        "_fit_scaling",
        "_score_scaling",
        "_compute_posteriors_scaling",
        "_accumulate_sufficient_statistics",
        "_accumulate_sufficient_statistics_scaling",
    ],
)
def test_hooks_of_the_scaling_mode(hook):
    assert_same_calls("PoissonHMM", hook, implementation="scaling")


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_a_subclass_without_hooks_has_none_detected(kind):
    model = subclassed(kind, type("Plain", (), {}))[0]
    assert hooks.overridden(model, model.original_hooks) == set()


def test_a_mixtures_own_hook():
    assert_same_calls("GMMHMM-tied", "_compute_log_weighted_gaussian_densities")


class Tempered:
    def _compute_log_likelihood(self, X):
        """Depends on the step within the sequence."""
        return super()._compute_log_likelihood(X) / np.arange(1, len(X) + 1)[:, None] ** 0.2


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_custom_densities_are_swept_by_our_kernels(kind, monkeypatch):
    X = draw(kind)
    mine, expected = subclassed(kind, Tempered)
    expected.fit(X, LENGTHS)
    with monkeypatch.context() as patch:
        patch.delattr(base._hmmc, "forward_log")
        mine.fit(X, LENGTHS)
    assert_same_fit(mine, expected)
    assert_same_answers(mine, expected, X, LENGTHS)


def test_a_subclass_may_give_minus_one_a_meaning():
    class Missing:
        def _compute_likelihood(self, X):
            return np.where(X < 0, 1.0, super()._compute_likelihood(X))

    X = draw("CategoricalHMM", d=4) - 1
    assert_same_answers(*subclassed("CategoricalHMM", Missing), X, LENGTHS)


def test_densities_for_fewer_steps_than_rows():
    class Differenced:
        def _compute_log_likelihood(self, X):
            return super()._compute_log_likelihood(np.diff(X, axis=0))

    kind = "GaussianHMM-diag"
    assert_same_answers(*subclassed(kind, Differenced), draw(kind, 30), [10, 20])


def test_densities_of_the_wrong_shape():
    model = build(ours, "PoissonHMM")
    model._compute_log_likelihood = lambda X: np.zeros((len(X), 1))
    with pytest.raises(ValueError, match=r"sequence 0 have shape \(40, 1\)"):
        model.score(draw("PoissonHMM"), LENGTHS)


def test_a_patch_on_an_instance_or_on_hmmlearns_class(monkeypatch):
    kind = "GaussianHMM-diag"
    X = draw(kind)
    mine, expected = pair(kind)
    mine._compute_log_likelihood = expected._compute_log_likelihood = lambda X: -abs(X[:, :2])
    assert_same_answers(mine, expected, X, LENGTHS)
    monkeypatch.setattr(theirs.GaussianHMM, "_compute_log_likelihood", lambda _, X: X[:, 1:])
    assert_same_answers(*pair(kind), X, LENGTHS)


def test_extra_statistics_and_a_tied_m_step():
    class Symmetric:
        def _initialize_sufficient_statistics(self):
            stats = super()._initialize_sufficient_statistics()
            stats["trans"] += 5
            return stats

        def _do_mstep(self, stats):
            stats["trans"] = stats["trans"] + stats["trans"].T + stats["nobs"]
            super()._do_mstep(stats)

    X = draw("PoissonHMM")
    models = subclassed("PoissonHMM", Symmetric)
    assert_same_fit(*(model.fit(X, LENGTHS) for model in models))


def test_a_hook_that_imputes_in_place():
    class Imputing:
        def _init(self, X, lengths=None):
            super()._init(X, lengths)
            self.data = X

        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self.data[::5] = self.means_[0]

    kind = "GaussianHMM-diag"
    assert_same_fit(*(model.fit(draw(kind), LENGTHS) for model in subclassed(kind, Imputing)))


@pytest.mark.parametrize("name", ["startprob_", "transmat_", "emissionprob_"])
def test_an_m_step_that_breaks_a_shape_is_refused(name):
    class Shrinking:
        def _do_mstep(self, stats):
            setattr(self, name, getattr(self, name)[:1])

    with pytest.raises(ValueError, match=rf"{name} has (shape \()?1"):
        subclassed("CategoricalHMM", Shrinking)[0].fit(draw("CategoricalHMM"))


class Validating(base.ConvergenceMonitor):
    """Scores other data and saves a checkpoint at each iteration, and stops after three."""

    def __init__(self, model, held_out):
        super().__init__(0, 99, False)
        self.model = model
        self.held_out = held_out
        self.scores = []

    def report(self, log_prob):
        super().report(log_prob)
        self.scores += [
            self.model.score(self.held_out),
            self.model._do_estep(self.held_out, None)[1],
        ]
        self.checkpoint_keys = set(vars(pickle.loads(pickle.dumps(self.model))))

    @property
    def converged(self):
        return self.iter == 3


def test_a_replaced_monitor():
    kind = "CategoricalHMM"
    mine, expected = pair(kind, n_iter=10)
    for model in (mine, expected):
        model.monitor_ = Validating(model, draw(kind, seed=7))
        model.fit(draw(kind), LENGTHS)
    assert_same_fit(mine, expected)
    assert_allclose(mine.monitor_.scores, expected.monitor_.scores, rtol=1e-11)
    assert mine.monitor_.checkpoint_keys == expected.monitor_.checkpoint_keys


def test_data_is_packed_once_in_a_fit(monkeypatch):
    packed = []
    pack = symbols.code_symbols
    monkeypatch.setattr(symbols, "code_symbols", lambda *a: packed.append(a) or pack(*a))
    model = build(ours, "CategoricalHMM").fit(draw("CategoricalHMM"), LENGTHS)
    assert (model.monitor_.iter, len(packed)) == (4, 1)


@pytest.mark.parametrize("hook", ["_fit_log", "_score_log", "_decode_viterbi"])
def test_hooks_never_see_an_empty_sequence(hook):
    X = draw("PoissonHMM")
    mine, expected = subclassed("PoissonHMM", spy(hook))
    assert_same_fit(mine.fit(X, [0, *LENGTHS, 0]), expected.fit(X, LENGTHS))
    assert_array_equal(mine.predict(X, [0, *LENGTHS]), expected.predict(X, LENGTHS))
    assert mine.score(X, [0, *LENGTHS]) == pytest.approx(expected.score(X, LENGTHS), rel=1e-11)
