"""libhmrnn's functions, called through ctypes by a process that already runs Python."""

import ctypes
import signal
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.fitting.search import progress
from tests.bindings.c.test_programs import needs_compiler
from tests.support import cases, compiling, oracles, processes

pytestmark = needs_compiler

OK = 0
INVALID = 1
IMPOSSIBLE = 2
NO_MEMORY = 3
INTERNAL = 6
UNTOUCHED = 77
REPORT = np.dtype([("log_likelihood", "f8"), ("n_iter", "i4"), ("converged", "i4")])
CALLS = ("log_likelihood", "expected_counts", "smooth", "viterbi", "fit")
SMALL = cases.case(cases.SMALL, "0 1 1", "1")


class Model(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int32) for name in ("n_states", "n_symbols")),
        *((name, ctypes.c_void_p) for name in ("initial", "transition", "emission")),
        ("normalize", ctypes.c_int32),
    ]


class Library:
    def __init__(self, path):
        self.c = ctypes.CDLL(path)
        self.c.hmrnn_error.restype = self.c.hmrnn_warning.restype = ctypes.c_char_p

    def __call__(self, name, *arguments):
        plain = [each.ctypes if isinstance(each, np.ndarray) else each for each in arguments]
        return getattr(self.c, f"hmrnn_{name}")(*plain)

    @property
    def error(self):
        return self.c.hmrnn_error().decode()

    @property
    def warning(self):
        return self.c.hmrnn_warning().decode()

    def new(self, symbols, n_steps, lengths, n, weights=None):
        symbols, lengths = (x if x is None else np.array(x, np.int32) for x in (symbols, lengths))
        weights = None if weights is None else np.array(weights, float)
        data = ctypes.c_void_p(UNTOUCHED)
        size = ctypes.c_int64
        arguments = symbols, size(n_steps), lengths, size(n), weights, ctypes.byref(data)
        return self("data_new", *arguments), data

    def arguments(self, name, case, weights=None, max_iter=3, tol=0.0, **fields):
        """The inputs of a call, and its outputs."""
        n = len(case.lengths)
        steps = sum(case.lengths)
        k, c = case.emission.shape
        status, data = self.new(
            np.concatenate([[], *case.sequences]), steps, case.lengths, n, weights
        )
        assert status == OK, self.error
        model = Model(k, c, *(array.ctypes.data for array in case.parameters))
        for field, value in fields.items():
            setattr(model, field, value)
        parameters = [(k, float), ((k, k), float), ((k, c), float)]
        layouts = {
            "log_likelihood": [(n, float)],
            "expected_counts": [(n, float), *parameters],
            "smooth": [((steps, k), float)],
            "viterbi": [(steps, np.int32), (n, float)],
            "fit": [*parameters, (1, REPORT)],
        }[name]
        options = [max_iter, ctypes.c_double(tol)] if name == "fit" else []
        outputs = [np.full(shape, UNTOUCHED, dtype) for shape, dtype in layouts]
        return [ctypes.pointer(model), data, *options], outputs

    def results(self, name, case, **options):
        inputs, outputs = self.arguments(name, case, **options)
        assert (self(name, *inputs, *outputs), self.error) == (OK, "")
        return outputs

    def failure(self, name, case, **options):
        inputs, outputs = self.arguments(name, case, **options)
        status = self(name, *inputs, *outputs)
        assert untouched(outputs)
        return status, self.error


def untouched(outputs):
    return all((out == np.full_like(out, UNTOUCHED)).all() for out in outputs)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    processes.run_python("setup.py", "--quiet", "build_c", f"--folder={folder}")
    return Library(folder / "libhmrnn.so")


def make_every_call(path):
    given = SMALL, cases.HARD["lost_state_revives"], cases.random_case(n_states=13)
    with compiling.nothing_compiled():
        library = Library(path)
        for case in (*given, cases.random_case(lengths=[5000])):
            for name in CALLS:
                library.results(name, case)


def test_no_call_compiles_or_starts_a_process(library, tmp_path):
    processes.run_function(make_every_call, str(library.c._name), HMRNN_CACHE_DIR=str(tmp_path))


@pytest.fixture(autouse=True)
def _nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


SHAPES = {"uneven": cases.RAGGED, "nearly_even": (9, 0, 7, 8), "even": (6, 6, 6), "one": (1,)}
CASES = {
    f"{kind}-{shape}": cases.random_case(kind, lengths=lengths)
    for kind in ("mixing", "zeros")
    for shape, lengths in SHAPES.items()
} | {name: cases.HARD[name] for name in ("lost_among_healthy", "no_steps")}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_results_match_the_oracle(library, case):
    logs = [oracles.log(array) for array in case.parameters]
    truth = oracles.Batch(*logs, case.sequences)
    weights = np.random.default_rng(0).uniform(0, 3, len(case.lengths))
    close = {"rtol": 1e-10, "atol": 1e-10}

    (scores,) = library.results("log_likelihood", case, weights=weights)
    np.testing.assert_allclose(scores, truth.log_likelihood, **close)
    counts = library.results("expected_counts", case, weights=weights)
    for ours, theirs in zip(counts, (scores, *truth.counts(weights)), strict=True):
        np.testing.assert_allclose(ours, theirs, **close)
    (posterior,) = library.results("smooth", case)
    np.testing.assert_allclose(posterior, np.concatenate(truth.each("smoothed")), **close)
    states, best = library.results("viterbi", case)
    np.testing.assert_allclose(best, truth.each("best_log_probability"), **close)
    paths = zip(truth.log_densities, np.split(states, np.cumsum(case.lengths)[:-1]), strict=True)
    scored = [float(oracles.score_paths(*logs[:2], *each)) for each in paths]
    np.testing.assert_allclose(scored, best, **close)


def test_fit_makes_the_textbook_updates_in_place(library):
    case = cases.random_case(lengths=(9, 0, 30))
    weights = [1, 5, 0.5]
    expected = case.parameters
    for _ in range(3):
        expected = oracles.baum_welch_update(expected, case.sequences, weights)
    inputs, (*_, report) = library.arguments("fit", case, weights)
    assert library("fit", *inputs, *case.parameters, report) == OK
    for ours, theirs in zip(case.parameters, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)
    total = oracles.Batch(*map(oracles.log, expected), case.sequences).log_likelihood @ weights
    assert report.item() == (pytest.approx(total, rel=1e-10), 3, 0)
    assert library.results("fit", case, max_iter=1000, tol=0.1)[3]["converged"] == 1


@pytest.mark.parametrize("name", CALLS[:4])
def test_no_sequences_need_no_arrays(library, name):
    inputs, outputs = library.arguments(name, cases.case(cases.SMALL))
    status, inputs[1] = library.new(None, 0, None, 0)
    assert status == library(name, *inputs, *(out if out.size else None for out in outputs)) == OK
    assert not any(out.any() for out in outputs)


def test_one_long_sequence_does_not_pad_the_rest(library):
    case = cases.case(cases.SMALL, "0x3000", *["1"] * 3000)
    library.results("smooth", case)
    tracemalloc.start()
    library.results("smooth", case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((None, 2, [2], 1), "symbols is NULL"),
        (([0, 1], 2, None, 1), "lengths is NULL"),
        (([0, 1], -2, [2], 1), "n_steps is -2"),
        (([0, 1], 2, [2], -1), "n_sequences is -1"),
        (([0, 1], 2, [3, -1], 2), "lengths is -1 for sequence 1"),
        (([0, 1], 2, [1], 1), "lengths add up to 1, but n_steps is 2"),
        (([0, 1], 2, [2, 1], 2), "lengths add up to 3, but n_steps is 2"),
        (([0, 1, -2], 3, [1, 2], 2), "-2 at sequence 1, step 1"),
        (([0, 1], 2, [1, 1], 2, [1, np.nan]), "weights is nan for sequence 1"),
    ],
)
def test_bad_data_is_refused(library, arguments, words):
    status, data = library.new(*arguments)
    assert (status, data.value) == (INVALID, UNTOUCHED)
    assert words in library.error


@pytest.mark.parametrize("name", CALLS)
def test_null_pointers_and_bad_sizes_are_refused(library, name):
    inputs, outputs = library.arguments(name, SMALL)
    arguments = inputs + outputs
    for i in (0, 1, *range(len(inputs), len(arguments))):
        assert library(name, *arguments[:i], None, *arguments[i + 1 :]) == INVALID
        assert " is NULL" in library.error
        assert untouched(outputs)
    for field in ("n_states", "n_symbols", "initial", "transition", "emission"):
        status, error = library.failure(name, SMALL, **{field: -1 if "n_" in field else None})
        assert status == INVALID
        assert f"->{field} is " in error


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("case", "status"),
    [
        (cases.case(cases.SMALL, "0", "0 2"), INVALID),
        (cases.case(((0.5, 0.6), *cases.SMALL[1:]), "0"), INVALID),
        (cases.case(((np.nan, 1), *cases.SMALL[1:]), "0"), INVALID),
        (cases.IMPOSSIBLE["symbol_never_emitted"][0], IMPOSSIBLE),
    ],
)
def test_errors_are_numpys(library, name, case, status):
    if (name, status) == ("log_likelihood", IMPOSSIBLE):
        assert np.isneginf(library.results(name, case)[0]).tolist() == [False, True, False]
        return
    with pytest.raises(ValueError, match=r"sequence 1|initial") as raised:
        hmrnn.HMM(*case.parameters).smooth(case.sequences)
    assert library.failure(name, case) == (status, str(raised.value))


@pytest.mark.parametrize("option", [{"max_iter": -1}, {"tol": -1.0}, {"tol": np.nan}])
def test_bad_fit_options_are_refused(library, option):
    status, error = library.failure("fit", SMALL, **option)
    assert (status, error.split()[0]) == (INVALID, *option)


def test_a_long_fit_shows_no_bar_on_a_terminal(library, monkeypatch, capfd):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True)
    library.results("fit", SMALL)
    assert capfd.readouterr().err == ""


def test_normalize_rescales_rows(library):
    case = cases.case(((6, 4), *cases.SMALL[1:]), "0")
    assert library.results("log_likelihood", case, normalize=1)[0] == pytest.approx(np.log(0.62))


def test_freed_data_is_recognised(library):
    inputs, outputs = library.arguments("smooth", SMALL)
    assert library("data_free", inputs[1]) == library("data_free", None) == OK
    assert library("smooth", *inputs, *outputs) == library("data_free", inputs[1]) == INVALID
    assert "freed" in library.error
    assert library("data_new", None, ctypes.c_int64(0), None, ctypes.c_int64(0), None, None) == 1


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (MemoryError("needs 9 GB"), NO_MEMORY, "needs 9 GB"),
        (MemoryError(), NO_MEMORY, "MemoryError()"),
        (SystemExit(1), INTERNAL, "SystemExit(1)"),
        (KeyError("%s"), INTERNAL, "KeyError('%s')"),
        (ValueError("é" * 2000), INVALID, "é" * 1023),
    ],
    ids=["memory", "wordless", "exit", "fault", "long"],
)
def test_every_exception_is_a_status(library, monkeypatch, error, status, text):
    def fail(*_):
        warnings.warn("first this", stacklevel=1)
        raise error

    monkeypatch.setattr(hmrnn.HMM, "smooth", fail)
    assert library.failure("smooth", SMALL) == (status, text)
    assert library.warning == "first this\n"


def test_ctrl_c_ends_the_call_and_reaches_a_python_host(library, monkeypatch):
    inputs, outputs = library.arguments("smooth", SMALL)
    monkeypatch.setattr(hmrnn.HMM, "smooth", lambda *_: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        library("smooth", *inputs, *outputs)
    signal.signal(signal.SIGINT, previous)
    assert library.error == "KeyboardInterrupt()"
    assert untouched(outputs)


@pytest.mark.parametrize("action", ["default", "error", "ignore"])
def test_warnings_reach_the_caller_every_time(library, action):
    twins = cases.case(((0.5, 0.5), *[np.full((2, 2), 0.5)] * 2), "0x4 1x4")
    warnings.simplefilter(action)
    before = list(warnings.filters), warnings.showwarning
    for _ in range(2):
        library.results("fit", twins)
        assert "states 0 and 1 of start are identical" in library.warning
    library.results("fit", SMALL)
    assert library.warning == ""
    assert (warnings.filters, warnings.showwarning) == before


def test_each_thread_keeps_its_own_warnings(library, monkeypatch):
    inside = threading.Barrier(3, timeout=processes.HANG_SECONDS)
    smooth = hmrnn.HMM.smooth

    def warn_together(model, data):
        inside.wait()
        warnings.warn(f"{len(data)} sequences", stacklevel=1)
        inside.wait()
        return smooth(model, data)

    def call(n):
        library.results("smooth", cases.case(cases.SMALL, *["0"] * n))
        return library.warning

    library.results("smooth", SMALL)
    monkeypatch.setattr(hmrnn.HMM, "smooth", warn_together)
    with warnings.catch_warnings(record=True) as hosts, ThreadPoolExecutor(2) as pool:
        heard = pool.map(call, (2, 3))
        inside.wait()
        warnings.warn("the host's", stacklevel=1)
        inside.wait()
        assert list(heard) == ["2 sequences\n", "3 sequences\n"]
    assert [str(warning.message) for warning in hosts] == ["the host's"]
