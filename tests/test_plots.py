"""The plots hold the right numbers, render, and leave pyplot alone when given axes."""

import importlib
import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("matplotlib")

from matplotlib import pyplot as plt
from matplotlib.figure import Figure

import hmrnn_core as hmrnn
from hmrnn_core import plots
from tests.support import agreement, cases, contract

NOT_MATH = r"$\frac{$ and $"  # rendering it as mathtext raises
MODEL = hmrnn.HMM(*cases.SMALL, labels=[NOT_MATH, "b"])


@pytest.fixture
def ax():
    axes = Figure().subplots()
    figures = plt.get_fignums()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert plt.get_fignums() == figures


def test_convergence(ax):
    assert plots.convergence(SimpleNamespace(history=[-9.0, -4.0, -3.0]), ax=ax) is ax
    assert ax.lines[0].get_xydata().tolist() == [[0, -9], [1, -4], [2, -3]]


def test_comparison(ax):
    rows = [
        SimpleNamespace(method=name, trace_seconds=[0, 2], trace_log_likelihood=[-9, -n])
        for n, name in enumerate(["_hidden", NOT_MATH])
    ]
    plots.comparison(SimpleNamespace(rows=rows), ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_hidden", NOT_MATH]
    assert ax.lines[1].get_xydata().tolist() == [[0, -9], [2, -1]]


def test_parameters(ax):
    panels = plots.parameters(MODEL, ax=ax).child_axes[:3]
    for panel, expected in zip(panels, cases.SMALL, strict=True):
        np.testing.assert_array_equal(panel.images[0].get_array().squeeze(), expected)
    assert [text.get_text() for text in panels[2].get_xticklabels()] == [NOT_MATH, "b"]


def test_a_large_model_gets_few_ticks_and_no_numbers(ax):
    model = hmrnn.HMM(*cases.random_case("mixing", 30, 500, lengths=()).parameters)
    emission = plots.parameters(model, ax=ax).child_axes[2]
    assert len(emission.get_xticks()) <= plots.MOST_TICKS
    assert not emission.texts


@pytest.mark.parametrize("prepare", [lambda case: case, cases.with_masks])
def test_states(ax, prepare):
    case = prepare(cases.random_case(lengths=[3, 20]))
    model = agreement.model_of(case)
    data = agreement.data_of(case)
    plots.states(model, data, sequence=1, ax=ax)
    contract.assert_posterior(ax.images[0].get_array().T, agreement.exact(case).each("smoothed")[1])
    np.testing.assert_array_equal(ax.patches[0].get_data().values, model.viterbi(data).path[1])


def test_states_of_a_table(ax):
    frame = pytest.importorskip("pandas").DataFrame({"i": NOT_MATH, "t": [0, 1], "v": "b"})
    plots.states(MODEL, hmrnn.Sequences.from_frame(frame, id="i", time="t", value="v"), ax=ax)
    assert NOT_MATH in ax.get_title()
    assert ax.patches[0].get_data().values.tolist() == [1, 1]


def test_a_million_steps_are_drawn_in_columns(ax):
    plots.states(MODEL, np.repeat([0, 1], 500_000), ax=ax)
    assert ax.images[0].get_array().shape == (2, plots.MOST_COLUMNS)
    expected = np.repeat([0, 1], plots.MOST_COLUMNS // 2)
    np.testing.assert_array_equal(ax.patches[0].get_data().values, expected)


def test_sequences_that_cannot_be_drawn(ax):
    model = hmrnn.HMM(*cases.NEVER_EMITS_TWO)
    data = [[0], [], [0, 2]]
    for sequence, message in ((3, "one of the 3"), (1, "no steps"), (-1, "sequence 2, step 1")):
        with pytest.raises((IndexError, ValueError), match=message):
            plots.states(model, data, sequence, ax=ax)


def test_without_axes_there_is_a_new_figure():
    before = plt.get_fignums()
    figure = plots.parameters(MODEL).figure
    assert plt.get_fignums() == [*before, figure.number]
    plt.close(figure)


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.ticker", None)
    monkeypatch.delitem(sys.modules, "hmrnn_core.plots")
    with pytest.raises(ImportError, match=r"hmrnn\[plot\]"):
        importlib.import_module("hmrnn_core.plots")
