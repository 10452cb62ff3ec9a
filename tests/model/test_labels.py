"""Labelled data meets a model by name, or raises: it is never read in the wrong order."""

import pickle
import weakref

import numpy as np
import pytest
import torch

pd = pytest.importorskip("pandas")

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import cases, contract

PLAIN = hmrnn.HMM(*cases.SMALL)
NAMED = hmrnn.HMM(*cases.SMALL, labels=["well", "ill"])
NAMES = ["well", None, "ill", "ill"]
SYMBOLS = [0, -1, 1, 1]


def tabled(values):
    """The rows are in reverse order of time."""
    frame = pd.DataFrame({"i": "al", "t": range(len(values)), "v": values})[::-1]
    return hmrnn.Sequences.from_frame(frame, id="i", time="t", value="v")


def assert_read_as(model, data, symbols, **options):
    np.testing.assert_array_equal(
        model.log_likelihood(data, **options), PLAIN.log_likelihood(symbols)
    )


@pytest.mark.parametrize(
    "call", ["log_likelihood", "expected_counts", "filter", "smooth", "viterbi", "forecast"]
)
def test_every_call_matches_labels_by_name(call):
    data = tabled(NAMES)
    assert data.labels == ("ill", "well")
    named = getattr(NAMED, call)(data)
    plain = getattr(PLAIN, call)([SYMBOLS])
    np.testing.assert_equal(list(named), list(plain))


def test_recoding_is_done_once_and_leaves_the_data_alone():
    data = tabled(NAMES)
    recoded = NAMED.alphabet.read(data, None)
    assert NAMED.alphabet.read(data, None) is recoded is NAMED.alphabet.read(recoded, None)
    assert (data.labels, recoded.labels) == (("ill", "well"), NAMED.labels)
    assert_read_as(hmrnn.HMM(*cases.SMALL, labels=data.labels), data, [1, -1, 0, 0])
    assert_read_as(*pickle.loads(pickle.dumps((NAMED, data))), SYMBOLS)


def test_only_labels_that_occur_need_be_known():
    assert_read_as(NAMED, tabled(["ill", "ill"]), [1, 1])
    assert_read_as(NAMED, tabled(pd.Categorical(["ill"], ["dead", "ill", "well"])), [1])
    with pytest.raises(ValueError, match=r"'dead' at row 0 \(id al\).*'well', 'ill'"):
        NAMED.smooth(tabled(["ill", "well", "dead"]))


@pytest.mark.parametrize(
    "raw",
    [NAMES, [NAMES], tuple(NAMES), np.array(NAMES), pd.Series(NAMES), [pd.Series(NAMES)], SYMBOLS],
)
def test_raw_names_and_symbols(raw):
    assert_read_as(NAMED, raw, SYMBOLS)


def test_raw_names_keep_their_form_and_their_padding_is_ignored():
    padded = np.array([["ill", "well"], ["well", "?"]])
    assert_read_as(NAMED, padded, [[1, 0], [0]], lengths=[2, 1])
    assert NAMED.smooth(padded, lengths=[2, 1]).shape == (2, 2, 2)
    with pytest.raises(ValueError, match=r"'\?' at sequence 1, step 1"):
        NAMED.smooth(padded)
    with pytest.raises(ValueError, match="0 at sequence 0, step 1"):
        NAMED.smooth(["ill", 0])
    with pytest.raises(TypeError, match="from_frame"):
        NAMED.smooth(pd.DataFrame({"v": NAMES}))


def test_a_model_without_labels_refuses_labelled_data():
    for values in (NAMES, pd.Categorical([1, 2])):
        with pytest.raises(ValueError, match="labels="):
            PLAIN.log_likelihood(tabled(values))
    assert_read_as(PLAIN, tabled([True, False]), [1, 0])
    with pytest.raises(ValueError, match=r"2 at row 0 \(id al\)"):
        PLAIN.log_likelihood(tabled([0, 2]))


def test_numbers_are_not_guessed_to_be_labels_or_symbols():
    model = hmrnn.HMM(*cases.SMALL, labels=[1, 2])
    assert_read_as(model, tabled([1, None, 1]), [0, -1, 0])
    assert_read_as(model, hmrnn.Sequences([1, 1], labels=model.labels), [1, 1])
    with pytest.raises(ValueError, match="could be"):
        model.log_likelihood([1, 1])
    with pytest.raises(ValueError, match="1 at row"):
        hmrnn.HMM(*cases.SMALL, labels=["1", "01"]).log_likelihood(tabled([1, 1]))
    signs = hmrnn.HMM(*cases.SMALL, labels=[-1, 1])
    assert_read_as(signs, tabled(pd.Categorical([-1, 1])), [0, 1])
    with pytest.raises(ValueError, match="could be"):
        signs.log_likelihood([-1, 1])


def test_accents_match_whether_composed_or_separate():
    model = hmrnn.HMM(*cases.SMALL, labels=["l\u00e9ger", "grave"])
    separate = ["le\u0301ger", "grave"]
    assert_read_as(model, separate, [0, 1])
    assert_read_as(model, tabled(separate), [0, 1])


@pytest.mark.parametrize(
    "labels", ["ab", {1, 2}, ["a"], ["a", "a"], [1, True], ["a", None], [0, np.nan], 2], ids=str
)
def test_bad_labels(labels):
    with pytest.raises((TypeError, ValueError), match="labels"):
        hmrnn.HMM(*cases.SMALL, labels=labels)
    with pytest.raises((TypeError, ValueError), match="labels"):
        hmrnn.Sequences([0, 1], labels=labels)


def test_the_network_keeps_and_matches_labels():
    net = hmm.HMRNN.from_hmm(NAMED)
    assert net.labels == net.to_hmm().labels == NAMED.labels
    for data in (tabled(NAMES), [NAMES], torch.tensor([SYMBOLS])):
        contract.assert_log_likelihood(-net(data).detach(), PLAIN.log_likelihood(SYMBOLS), 4)
    assert hmm.HMRNN(2, 2, labels=np.array(["a", "b"])).to_hmm().labels == ("a", "b")
    with pytest.raises(ValueError, match="labels="):
        hmm.HMRNN(2, 2)(tabled(NAMES))


def test_the_augmented_network_matches_labels():
    net = hmm.AugmentedHMRNN.from_hmm(NAMED, 0)
    covariates = torch.zeros(1, 0, dtype=torch.float64)
    for outcomes in (None, torch.zeros(1, 4)):
        scores = -net(tabled(NAMES), covariates, outcomes).observation.detach()
        contract.assert_log_likelihood(scores, PLAIN.log_likelihood(SYMBOLS), 4)


def test_a_recoding_lives_no_longer_than_its_data():
    data = hmrnn.Sequences([[0, 1]], labels=NAMED.labels[::-1])
    recoded = weakref.ref(NAMED.alphabet.read(data, None))
    assert recoded() is not None
    del data
    assert recoded() is None
