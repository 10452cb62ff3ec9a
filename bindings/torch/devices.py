"""The two engines behind one interface, on tensors that have been checked."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hmrnn_core.bindings.torch.spoiled import are_valid, find_spoiled
from hmrnn_core.cpu import engine, parameters, strategy
from hmrnn_core.cpu.vocabulary import LEAST_SYMBOLS
from hmrnn_core.data.batch import Batch, Codes, Weights
from hmrnn_core.kernels.cpu.compile import for_each
from hmrnn_core.kernels.job import Arrays, Call
from hmrnn_core.kernels.scans import are_alike
from hmrnn_core.plan import Model

DTYPES = {torch.float64: "float64", torch.float32: "float32"}

Job = tuple[Any, Batch, Codes | None]  # the parameters, and what they are run on
# Scores in float64, counts, and whether every score is known to be finite.
Outcome = tuple[Tensor, tuple[Tensor, ...], bool]


def packed(tensor: Tensor) -> Tensor:
    """`tensor` as a kernel can read it: contiguous, and with memory that holds its values."""
    tensor = tensor.resolve_neg().contiguous()
    return tensor if tensor.data_ptr() else torch.zeros_like(tensor)  # autograd's implicit zeros


def _refuse_deep_falls(scores: Tensor, job: Job, arrays: Arrays | None) -> None:
    """Raise if a sequence scores NaN though its logs are valid."""
    given, batch, _ = job
    if isinstance(given, parameters.Parameters):
        shared = given.initial, given.transition, given.emission
        if not are_valid(*map(torch.from_numpy, shared)):
            return
    deep = scores.isnan()
    if arrays is not None and deep.any():
        deep &= ~find_spoiled(batch, arrays)
    if deep.any():
        n = int(deep.nonzero()[0])
        raise ValueError(
            f"rounding has lost the answer for sequence {n}: every path falls below -1e17, or the "
            "likely ones avoid a huge positive log; mask with -inf, or with a smaller number such "
            "as -1e9, and force a state by masking the others"
        )


class Cpu:
    checks = True  # whether bad symbols and masks can be reported

    def __init__(self) -> None:
        self._uneven: set[Model] = set()  # models whose last upstream weights were not all alike

    def counts_pay(self, job: Job) -> bool:
        """Whether forward should count, for backward to scale. Either way gives the same bits."""
        return job[0].model not in self._uneven or job[1].longest >= strategy.SHORTEST_CHUNKED

    def keep(self, owner: Any) -> None:
        """Keep `owner`'s memory for as long as queued work may read it. None is queued here."""

    def known_valid(self, *logs: Tensor) -> bool:
        """Whether it is known, without waiting, that no entry is NaN or +inf."""
        return are_valid(*logs)

    def share(self, initial: Tensor, transition: Tensor, emission: Tensor) -> Any:
        """Shared log-parameters as `run` takes them."""
        start, moves, symbols = (t.numpy(force=True) for t in (initial, transition, emission))
        start, moves = start.astype(np.float64, order="C"), moves.astype(np.float64, order="C")
        if symbols.shape[1] < LEAST_SYMBOLS:
            symbols = symbols.astype(np.float64, order="C")
        else:  # not copied: autograd refuses a backward pass after a change in place
            symbols = np.ascontiguousarray(symbols)
        return parameters.Parameters(start, moves, symbols, DTYPES[initial.dtype], True)

    def run(self, call: Call, job: Job, weights: Tensor | None, arrays: Arrays | None) -> Outcome:
        given, batch, codes = job
        shares = None
        if weights is not None:
            shares = Weights(weights.numpy(force=True), rescale=call == "counts")
        scores, counts, finite = engine.run(call, given, batch, codes, shares, arrays)
        tangent = isinstance(given, Model) and given.tangent  # then NaN comes from the direction
        if not finite and not tangent:
            _refuse_deep_falls(torch.from_numpy(scores), job, arrays)
        return torch.from_numpy(scores), tuple(map(torch.from_numpy, counts)), finite

    def reweigh(self, counts: Any, weights: Tensor, job: Job, arrays: Arrays | None) -> Any:
        """The counts of `job` under `weights`, given those under weights of 1 or None."""
        values = weights.numpy(force=True)
        if values.strides[0] and not are_alike(values):  # a sum's are one number
            if arrays is None:  # symbols
                self._uneven.add(job[0].model)
            return self.run("counts", job, weights, arrays)[1]
        if counts is None:
            self._uneven.discard(job[0].model)
            counts = self.run("counts", job, None, arrays)[1]
        return (
            counts if values.size == 0 or values[0] == 1 else [c * float(values[0]) for c in counts]
        )

    def for_each(self, function: Any, n_rows: int, *arguments: Any) -> None:
        """Run `function(index, team, *arguments)` with a team of indices for each row."""
        given = (a.numpy(force=True) if isinstance(a, Tensor) else a for a in arguments)
        for_each(function, n_rows, 1, *given)


class Cuda:
    """Nothing here waits for the GPU, so a sequence that falls too deep scores NaN."""

    def __init__(self, device: torch.device) -> None:
        from hmrnn_core.cuda import engine, gpu, parameters  # these need numba-cuda

        self._device, self._engine, self._gpu, self._parameters = device, engine, gpu, parameters

    @property
    def checks(self) -> bool:
        return not self._gpu.is_capturing()

    def counts_pay(self, _: Job) -> bool:
        return True

    def keep(self, owner: Any) -> None:
        self._gpu.keep_if_captured(owner)

    def known_valid(self, *_: Tensor) -> bool:
        return False

    def share(self, initial: Tensor, transition: Tensor, emission: Tensor) -> Any:
        start, moves, symbols = (
            packed(tensor.detach()) for tensor in (initial, transition, emission)
        )
        return self._parameters.Parameters(start, moves, symbols, DTYPES[initial.dtype], True)

    def run(
        self,
        call: Call,
        job: Job,
        weights: Tensor | None,
        arrays: Arrays | None,
        only_if: Tensor | None = None,
    ) -> Outcome:
        given, batch, codes = job
        outcome = self._engine.run(
            self._device, call, given, batch, codes, weights, arrays, only_if
        )
        return *outcome, False

    def reweigh(self, counts: Any, weights: Tensor, job: Job, arrays: Arrays | None) -> Any:
        if not len(weights):
            return list(map(torch.zeros_like, counts))
        scaled = [count * weights[0] for count in counts]
        if len(weights) == 1 or weights.stride(0) == 0:
            return scaled
        differ = (weights != weights[0]).any()
        fresh = self.run("counts", job, weights, arrays, differ)[1]
        return [torch.where(differ, *pair) for pair in zip(fresh, scaled, strict=True)]

    def for_each(self, function: Any, n_rows: int, *arguments: Any) -> None:
        team = 32
        self._gpu.for_each(function, n_rows * team, team, *arguments)


@cache
def engine_for(device: torch.device) -> Cpu | Cuda:
    return Cpu() if device.type == "cpu" else Cuda(device)
