"""Each call of one interface, twice, on varied inputs. Takes "numpy", "torch" or "hmmlearn"."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np

import hmrnn_core as hmrnn
from bench.suites.drop_in import models
from bench.timing import time_once
from bench.workloads import Problem, Workload, revival

STATES = (2, 3, 5, 8, 13, 64)
DTYPES = ("float64", "float32")
# N x T: a batch, a last smaller batch, one short sequence and one long enough to be cut up.
BATCHES = ((32, 60), (5, 60), (1, 10), (1, 50_000))
FALLBACK_BATCH = (2, 4000)
N_SYMBOLS = 4
SHARP = 1000  # scores so many times larger leave the range of plain scaling

Call = tuple[str, str, Callable[[], object]]  # its name, its input, and the call itself
Input = tuple[str, Problem]


def inputs() -> Iterator[Input]:
    for k, dtype in product(STATES, DTYPES):
        for batch in BATCHES:
            workload = Workload("", k, N_SYMBOLS, *batch)
            yield f"{workload} {dtype}", workload.draw(dtype)
        hard = revival(k, *FALLBACK_BATCH)
        initial, transition, emission = (part.astype(dtype) for part in hard.parameters)
        problem = Problem(initial, transition, emission, hard.observations)
        yield f"K={k} {dtype}, exact fallback", problem


def numpy_calls(given: Iterable[Input]) -> Iterator[Call]:
    methods = "log_likelihood", "expected_counts", "filter", "smooth", "viterbi", "forecast"
    for title, problem in given:
        make_model = partial(hmrnn.HMM, *problem.parameters, dtype=problem.initial.dtype)
        pack = partial(hmrnn.Sequences, problem.observations)
        yield "HMM", title, make_model
        yield "Sequences", title, pack
        model = make_model()
        data = pack()
        for method in (*methods, "sample_paths"):
            yield method, title, partial(getattr(model, method), data)
        if problem.observations.size * problem.transition.size < 1e7:
            yield "smooth_pairs", title, partial(model.smooth_pairs, data)
        yield "sample", title, partial(model.sample, 60, n_sequences=5, seed=0)
        for method in ("baum-welch", "gradient"):
            fit = partial(hmrnn.fit, data, start=model, method=method, max_iter=3, progress=False)
            yield f"fit, {method}", title, fit


def torch_calls(given: Iterable[Input]) -> Iterator[Call]:
    import torch

    from hmrnn_core.bindings import torch as hmm

    def validate(function: Any, *arguments: Any, **options: Any) -> None:
        with torch.no_grad():
            function(*arguments, **options)

    def train(function: Any, *arguments: Any, **options: Any) -> None:
        result = function(*arguments, **options)
        getattr(result, "filtered", result).square().sum().backward()

    for title, problem in given:
        logs = [torch.from_numpy(part).log().requires_grad_() for part in problem.parameters]
        initial, transition, emission = logs
        symbols = torch.from_numpy(problem.observations)
        density = emission.detach().T[symbols]
        forms: dict[str, tuple[Any, dict[str, Any]]] = {
            "symbols": (transition, {"log_emission": emission, "observations": symbols}),
            "scores": (transition, {"log_density": density.clone().requires_grad_()}),
            "sharp scores": (transition, {"log_density": (SHARP * density).requires_grad_()}),
        }
        if symbols.numel() * transition.numel() < 1e7:
            steps = transition.detach().repeat(len(symbols), symbols.shape[1] - 1, 1, 1)
            forms["per-step transitions"] = steps.requires_grad_(), forms["scores"][1]
        for form, (moves, options) in forms.items():
            for name in ("log_likelihood", "filter", "smooth", "viterbi"):
                arguments = getattr(hmm, name), initial, moves
                where = f"{title}, {form}"
                if name != "viterbi":
                    yield f"{name} and backward", where, partial(train, *arguments, **options)
                yield name, where, partial(validate, *arguments, **options)


def hmmlearn_calls(given: Iterable[Input]) -> Iterator[Call]:
    from hmrnn_core.bindings import hmmlearn as library

    def fit(make: Callable[[], Any], data: Any) -> None:
        models.fit(make(), data, 1)

    def categorical(problem: Problem) -> Any:
        model = library.CategoricalHMM(len(problem.initial), init_params="")
        model.startprob_, model.transmat_, model.emissionprob_ = problem.parameters
        return model

    for title, problem in given:
        n_sequences, n_steps = problem.observations.shape
        for name in models.CLASSES:
            if name == "CategoricalHMM":
                make = partial(categorical, problem)
                X = problem.observations.reshape(-1, 1)
            else:
                make = partial(models.build, library, name, k=len(problem.initial))
                ((X, _),) = models.draw(name, models.Shape(n_sequences, n_steps))
                X = X.astype(problem.initial.dtype) if X.dtype.kind == "f" else X
            data = X, np.full(n_sequences, n_steps)
            for method in ("score", "predict", "predict_proba"):
                yield f"{name}.{method}", title, partial(getattr(make(), method), *data)
            # A mixture's fit always starts with k-means, which needs data and is slow on much.
            if name != "GMMHMM" or (len(problem.initial) <= 8 and 100 <= len(X) <= 2000):
                yield f"{name}.fit", title, partial(fit, make, data)


INTERFACES = {"numpy": numpy_calls, "torch": torch_calls, "hmmlearn": hmmlearn_calls}


def longest_waits(calls: Iterable[Call]) -> dict[str, tuple[float, str]]:
    """For each name, the most by which a call took longer than its repeat, and on what input."""
    longest: dict[str, tuple[float, str]] = {}
    for name, where, call in calls:
        first, again = (time_once(call)[1] for _ in range(2))
        wait = max(first - again, 0.0), where
        longest[name] = max(longest.get(name, wait), wait)
    return longest


if __name__ == "__main__":
    interface = sys.argv[1]
    installed = find_spec(interface) is not None
    print(json.dumps(longest_waits(INTERFACES[interface](inputs())) if installed else None))
