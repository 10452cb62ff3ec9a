"""A specialised build gives the bits of the general one, on which the other tests run."""

import functools
import itertools
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.engine.cpu import strategy
from hmrnn_core.engine.inputs import Cotangent, Tangent
from hmrnn_core.fitting.search import drivers
from hmrnn_core.kernels.config import CALL_BITS
from hmrnn_core.kernels.cpu import sweeps
from tests.fuzz.engine_calls import CHAINS, Subject
from tests.support import cases, fits, paths

RAGGED = (31, 0, 1, 2, 17, 9, 40, 5, 12, 3, 26, 8, 8, 14, 2, 19, 6, 33, 4)
TOO_LONG_FOR_FLOAT32 = (3500, 7, 0, 90)


class Job(NamedTuple):
    call: str
    chain: str
    k: int
    n_symbols: int  # none for densities
    dtype: str = "float64"
    path: str = "across_sequences"
    tangent: bool = False
    lengths: tuple = RAGGED
    per_thread: float = np.inf

    def __str__(self):
        return "-".join(map(str, self[:6])) + "-tangent" * self.tangent


def jobs_for_shapes():
    """Counts use all of a shape's blocks. Shapes that differ only in width take turns at dtypes."""
    by_dtype = {dtype: paths.shapes_across_states(dtype) for dtype in ("float64", "float32")}
    seen = set()
    for turn, shapes in enumerate(zip(*by_dtype.values(), strict=True)):
        dtype = list(by_dtype)[turn % 2]
        per_thread, states = by_dtype[dtype][shapes[turn % 2]]
        n_symbols = (5, 5, 0)[turn % 3]
        k = states[:11][-1]
        yield Job("counts", "shared", k, n_symbols, dtype, "across_states", per_thread=per_thread)
    for k in range(1, strategy.MOST_STATES_IN_LANES + 1):
        job = Job("counts", "shared", k, (3, 17)[k % 2], ("float64", "float32")[k % 3 == 0])
        shape = paths.shape_for(k, job.dtype, np.inf)
        if shape.block_vectors > 1 and shape.pair_rows not in seen:
            seen.add(shape.pair_rows)
            yield job


JOBS = (
    Job("score", "shared", 2, 3),
    Job("certify", "steady", 3, 17, "float32"),
    Job("filter", "shared", 4, 0, "float32", "chunks", lengths=TOO_LONG_FOR_FLOAT32),
    Job("track", "by_step", 11, 5, path="across_states"),
    Job("last", "steady", 3, 3),
    Job("logs", "shared", 3, 5, path="exact"),
    Job("counts", "by_step", 3, 3, path="chunks"),
    Job("counts", "by_step_exclusive", 9, 0, "float32", "exact"),
    Job("filter_vjp", "steady_exclusive", 2, 0, "float32"),
    Job("smooth", "shared", 12, 5, "float32", "across_states"),
    Job("pairs", "by_step", 2, 17),
    Job("viterbi", "shared", 3, 3, path="chunks"),
    Job("viterbi", "by_step_exclusive", 13, 0, "float32", "across_states"),
    Job("counts", "steady", 2, 0, tangent=True),
    Job("track", "by_step", 10, 0, "float32", "across_states", tangent=True),
    Job("counts", "steady_exclusive", 3, 0, path="exact", tangent=True),
    *jobs_for_shapes(),
)


@functools.cache
def specialised_address(config):
    """From a `Sweep` of its own, so that the shared one stays general for other tests."""
    sweep = sweeps.Sweep(config)
    general = sweep.address
    sweep.specialise()
    assert sweep.is_specialised
    assert sweep.address != general
    return sweep.address


@contextmanager
def specialised(ran):
    with pytest.MonkeyPatch.context() as patch:
        for launch in set(ran):
            patch.setattr(launch.sweep, "address", specialised_address(launch.config))
        yield


def run(job):
    """The bytes of each result, and the launches that gave them."""
    rng = np.random.default_rng(0)
    sizes = job.k, job.n_symbols, job.lengths, job.dtype
    subject = Subject(rng, CHAINS[job.chain], *sizes, mild=True)
    chain, emission, _ = subject.inputs

    def noise(*likes):
        return (rng.normal(size=like.shape).astype(job.dtype) for like in likes)

    options = {"predicted": job.call in ("filter", "track")}
    if job.tangent:
        options["tangent"] = Tangent(*noise(chain.initial, chain.matrices, emission.logs))
    if job.call == "filter_vjp":
        options["cotangent"] = Cotangent(*noise(emission.logs, emission.logs))
    weights = subject.weights if job.call in ("counts", "filter_vjp") else None
    settings = paths.FORCING[job.path] | {"choose_shape": paths.at_crowding(job.per_thread)}
    with paths.forced(**settings), paths.launches() as ran:
        scores, finite, counts, steps, predicted = subject.run(job.call, weights, **options)
    paths.assert_taken(job.path, ran)
    assert finite
    results = scores, *counts, steps, predicted
    return [each.tobytes() for each in results if each is not None], ran


@pytest.mark.parametrize("job", JOBS, ids=str)
def test_a_call(job):
    expected, ran = run(job)
    with specialised(ran):
        found, again = run(job)
    assert {launch.config for launch in again} == {launch.config for launch in ran}
    assert found == expected


def test_the_jobs_cover_every_choice():
    configs = {launch.config for job in JOBS for launch in run(job)[1]}
    variants = {(each.shape.layout, each.semiring, each.dtype, each.tangent) for each in configs}
    assert variants == {key for key in sweeps._KEYS if key[0] != "across_models"}  # fits have that
    assert {each.call for each in configs} == set(CALL_BITS)
    assert {each.source for each in configs} == set(sweeps._SOURCES)
    assert {each.chain for each in configs} == set(sweeps._CHAINS)
    assert {each.chunked for each in configs} == {False, True}
    assert ("float64", "float32") in {(each.dtype, each.io_dtype) for each in configs}
    blocks = {each.shape._replace(width=0) for each in configs}
    assert blocks >= {shape._replace(width=0) for shape in paths.shapes_across_states("float64")}


def fit(layout):
    data = cases.random_case(lengths=RAGGED).sequences
    with paths.forced(models_pay=lambda *_: layout == "across_models"), paths.launches() as ran:
        found = hmrnn.fit(data, n_states=2, restarts=9, max_iter=40, seed=0)
    assert layout in {launch.config.shape.layout for launch in ran}
    results = found.history, found.restarts, fits.flat(found.model)
    return [np.asarray(each).tobytes() for each in results], ran


@pytest.mark.parametrize("layout", ["across_models", "across_sequences"])
def test_a_whole_fit_and_one_whose_builds_change_as_it_runs(layout, monkeypatch):
    expected, ran = fit(layout)
    with specialised(ran):
        assert fit(layout)[0] == expected

    advance = drivers.Driver.advance
    turns = itertools.count()

    def advance_on_either(*arguments):
        with specialised(ran if next(turns) % 2 else []):
            advance(*arguments)

    monkeypatch.setattr(drivers.Driver, "advance", advance_on_either)
    monkeypatch.setattr(drivers, "SLICE_WORK", 10**5)
    assert fit(layout)[0] == expected
    assert next(turns) > 3
