"""A fit in its process: the progress bar, Ctrl-C, and state left as it was. None imports torch."""

import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.fitting.search import progress
from tests.support import cases, processes

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs terminals and signals")
START = hmrnn.HMM(*cases.SMALL)
# Sequences, steps and starts that give a model to each lane, a sequence to each lane, and chunks.
SHAPES = ((1, 1500, 24), (200, 40, 6), (1, 30_000, 1))


def noise(n_sequences, n_steps):
    return hmrnn.Sequences(np.random.default_rng(0).integers(0, 2, (n_sequences, n_steps)))


def shown_on_a_terminal(**options):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with os.fdopen(terminal, "w") as stream, os.fdopen(screen, "rb", 0) as shown:
        with redirect_stderr(stream):
            hmrnn.fit(noise(3, 20), n_states=2, seed=0, max_iter=5, **options)
        print("end", file=stream, flush=True)
        text = b""
        while b"end" not in text:
            text += shown.read(4096)
    return text.decode().partition("end")[0]


@posix_only
@pytest.mark.parametrize(("restarts", "counted"), [(7, "0/7"), (1, "0 passes")])
def test_a_long_fit_shows_a_bar_on_a_terminal_and_clears_it(restarts, counted, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    text = shown_on_a_terminal(restarts=restarts)
    assert counted in text
    assert "\n" not in text
    assert text.split("\r")[-2].isspace()


@posix_only
@pytest.mark.parametrize(("delay", "wanted"), [(np.inf, None), (0, False), (0, np.False_)])
def test_no_bar_for_a_short_fit_or_one_that_wants_none(delay, wanted, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    assert shown_on_a_terminal(progress=wanted) == ""


@pytest.mark.parametrize("wanted", [None, True])
def test_a_log_gets_a_bar_only_if_asked(wanted, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with redirect_stderr(io.StringIO()) as log:
        hmrnn.fit(noise(3, 20), start=START, progress=wanted)
    assert bool(log.getvalue()) == bool(wanted)


def interrupt_endless_fits():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for *shape, restarts in SHAPES:
        data = noise(*shape)
        under_way = threading.Event()
        progress.Progress.__call__ = lambda _, race, event=under_way: (
            race.runs["updates"].max() > 2 and event.set()
        )

        def press(event=under_way):
            event.wait()
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=press, daemon=True).start()
        options = {"start": START, "restarts": restarts, "method": "baum-welch", "seed": 0}
        with pytest.raises(KeyboardInterrupt) as caught:
            hmrnn.fit(data, max_iter=10**15, tol=0, **options)
        fit = pickle.loads(pickle.dumps(caught.value)).fit
        assert caught.type is hmrnn.FitInterrupted
        assert repr(fit) in str(caught.value)
        assert not fit.converged
        assert fit.log_likelihood > fit.history[0]
        exact = fit.model.expected_counts(data).log_likelihood.sum()
        assert fit.log_likelihood == pytest.approx(exact, rel=1e-10)
        assert hmrnn.fit(data, start=fit.model, max_iter=1).log_likelihood >= exact - 1e-6


@posix_only
def test_ctrl_c_ends_a_fit_and_leaves_the_best_so_far():
    processes.run_function(interrupt_endless_fits)


def test_ctrl_c_before_any_score_is_a_plain_interrupt(monkeypatch):
    def press(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("hmrnn_core.fitting.search.drivers.Driver.advance", press)
    with pytest.raises(KeyboardInterrupt) as caught:
        hmrnn.fit([0, 1], start=START)
    assert caught.type is KeyboardInterrupt


def fit_and_look_for_traces():
    def state():
        return (
            multiprocessing.get_start_method(allow_none=True),
            threading.active_count(),
            signal.getsignal(signal.SIGINT),
            np.geterr(),
            np.random.get_state()[1].tobytes(),  # noqa: NPY002
            (np.ones(1, np.int64).view(np.float64) * 2).tobytes(),  # not flushed to 0
        )

    before = state()
    hmrnn.fit([0, 1, 1], n_states=2).summary()
    assert not {"torch", "tqdm", "pandas", "matplotlib"} & set(sys.modules)
    for *shape, restarts in SHAPES:
        hmrnn.fit(noise(*shape), n_states=2, restarts=restarts, max_iter=30, progress=True)
    assert state() == before


def test_nothing_leaks_into_the_process():
    processes.run_function(fit_and_look_for_traces)


def test_fits_in_several_threads_share_their_data():
    jobs = [(noise(*shape), restarts) for *shape, restarts in SHAPES] * 3

    def history(job):
        return hmrnn.fit(job[0], n_states=2, restarts=job[1], max_iter=20, seed=0).history

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(history, jobs))
    np.testing.assert_equal(together, [history(job) for job in jobs])
