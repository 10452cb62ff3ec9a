"""What each kind of sweep computes from plain tensors. derivatives.py ties the kinds together.

The inputs begin with `initial`, (N or 1, K); `transition`, (N or 1, T - 1 or 1, K, K); and
`density`, (N, T, K). "The three" below are tensors of those shapes, and `weights` is (N,).

    kind              further inputs                       outputs
    value                                                  log-likelihoods
    filter                                                 log-likelihoods, predicted, filtered
    smooth                                                 smoothed
    viterbi                                                log-probabilities, paths
    gradient          weights                              the three
    curvature         weights, three tangents              the three, log-likelihoods' tangents
    filter_tangent    three tangents                       the tangents of filter's outputs
    filter_gradient   weights, by_predicted, by_filtered   the three
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hmrnn_core.bindings.torch import devices, symbols
from hmrnn_core.bindings.torch.devices import DTYPES, to_engine, to_tensor
from hmrnn_core.bindings.torch.spoiled import (
    are_valid,
    by_sequence,
    find_spoiled,
    refuse_lost_answers,
    taint,
)
from hmrnn_core.engine.inputs import (
    Cotangent,
    Densities,
    DeviceArray,
    IndexedChain,
    Inputs,
    SharedChain,
    Tangent,
)
from hmrnn_core.engine.protocol import Call, Counts, Outputs

SUMMING = ("gradient", "curvature", "filter_gradient")  # kinds whose outputs begin with the three
PLAIN = ("value", "filter", "smooth", "viterbi")
_CALLS: dict[str, Call] = {
    "value": "score",
    "filter": "filter",
    "smooth": "smooth",
    "viterbi": "viterbi",
    "gradient": "counts",
    "curvature": "counts",
    "filter_tangent": "filter",
    "filter_gradient": "filter_vjp",
}


def allocate_outputs(kind: str, inputs: list[Tensor]) -> list[Tensor]:
    """Tensors of the shapes that `evaluate` returns."""
    initial, transition, density = (tensor.new_empty(tensor.shape) for tensor in inputs[:3])
    scores = density.new_empty(density.shape[0])
    if kind in SUMMING:
        return [initial, transition, density, scores][: 4 if kind == "curvature" else 3]
    if kind == "viterbi":
        return [scores, density.new_empty(density.shape[:2], dtype=torch.int64)]
    if kind in ("filter", "filter_tangent"):
        return [scores, density, torch.empty_like(density)]
    return [scores if kind == "value" else density]


def with_all_axes(initial: Tensor, transition: Tensor, density: Tensor) -> list[Tensor]:
    """The three, where the first two may lack their leading axes."""
    return [
        initial[None] if initial.ndim == 1 else initial,
        transition[None, None] if transition.ndim == 2 else transition,
        density,
    ]


def _index_into(transition: Tensor, n: int, width: int) -> Tensor:
    """The index of an `IndexedChain` whose matrices are those of `transition`, in order."""
    n_rows, n_steps = transition.shape[:2]
    firsts = torch.arange(n, device=transition.device) * (n_steps if n_rows == n else 0)
    if n_steps == 1:
        return firsts
    return firsts[:, None] + torch.arange(width, device=transition.device).clamp_max(n_steps - 1)


class Counted(NamedTuple):
    """The counts of the three. Each is in one of the two, and None in the other."""

    own: list[Tensor | None]  # by sequence, and not weighted
    summed: Counts  # weighted, in the engine's arrays


class Run:
    """One kind's run of the engine."""

    def __init__(self, kind: str, lengths: Tensor | None, tensors: list[Tensor]) -> None:
        initial, transition, density = self._three = [tensor.detach() for tensor in tensors[:3]]
        n, width, k = density.shape
        self._kind = kind
        self._rest = tensors[3:]
        self.engine = devices.engine_for(density.device)
        self.batch = symbols.batch_for(lengths, n, width)
        self.spoiled: Tensor | None = None  # after a run: (N,) flags, or None if it found none
        chain: SharedChain | IndexedChain
        is_shared = len(initial) == len(transition) == transition.shape[1] == 1
        if is_shared and kind in (*PLAIN, "gradient"):
            chain = SharedChain(self._given(initial, k), self._given(transition, k, k), logs=True)
        else:
            chain = IndexedChain(
                initial=self._given(initial.expand(n, k), n, k),
                matrices=self._matrices(transition),
                index=self.engine.asarray(_index_into(transition, n, width)),
                steady=transition.shape[1] == 1,
                exclusive=len(transition) == n,
            )
        self.inputs = Inputs(chain, Densities(self._by_step(density)), DTYPES[density.dtype])

    def _given(self, tensor: Tensor, *shape: int) -> DeviceArray:
        """Forward mode lets a tangent have another dtype than what it is the tangent of."""
        return to_engine(self.engine, tensor.to(self._three[2].dtype)).reshape(shape)

    def _matrices(self, tensor: Tensor) -> DeviceArray:
        return self._given(tensor, len(tensor) * tensor.shape[1], *tensor.shape[2:])

    def _by_step(self, tensor: Tensor) -> DeviceArray:
        n, width, k = tensor.shape
        return self._given(tensor, n * width, k)

    def _run(self, weights: Tensor | None = None) -> tuple[Tensor, Outputs]:
        """The scores, and all that the engine returns."""
        kind = self._kind
        tangent = cotangent = None
        if kind in ("curvature", "filter_tangent"):
            initial, transition, density = self._rest[-3:]
            n, _, k = density.shape
            by_start = self._given(initial.expand(n, k), n, k)
            tangent = Tangent(by_start, self._matrices(transition), self._by_step(density))
        if kind == "filter_gradient":
            cotangent = Cotangent(*map(self._by_step, self._rest[1:]))
        outputs = self.engine.run(
            _CALLS[kind],
            self.inputs,
            self.batch,
            None if weights is None else to_engine(self.engine, weights),
            tangent=tangent,
            cotangent=cotangent,
            predicted=_CALLS[kind] == "filter",
        )
        scores = to_tensor(outputs.scores)
        if tangent:  # then the scores are tangents, which do not show what is spoiled
            if self.engine.is_synchronous and are_valid(*self._three):
                return scores, outputs
            self.spoiled = find_spoiled(self.batch, *self._three)
            return scores.masked_fill(self.spoiled, torch.nan), outputs._replace(finite=False)
        if not outputs.finite:
            self.spoiled = scores.isnan()
            if self.engine.is_synchronous and not self._is_all_spoiled():
                refuse_lost_answers(self.spoiled & ~find_spoiled(self.batch, *self._three))
        return scores, outputs

    def _is_all_spoiled(self) -> bool:
        """An invalid log in a shared chain also spoils the sequences that make no transition."""
        return isinstance(self.inputs.chain, SharedChain) and not are_valid(*self._three[:2])

    def states(self) -> list[Tensor]:
        """The outputs of the kinds that sum nothing."""
        density = self._three[2]
        is_path = self._kind == "viterbi"
        scores, outputs = self._run()
        shape = density.shape[:2] if is_path else density.shape
        arrays = [array for array in (outputs.predicted, outputs.steps) if array is not None]
        results = [_in_shape(array, shape) for array in arrays]
        if not outputs.finite:
            for result in results:
                lost = by_sequence(~scores.isfinite(), result)
                result.masked_fill_(lost, -1 if is_path else torch.nan)
        return results if self._kind == "smooth" else [scores.to(density.dtype), *results]

    def count(self, weights: Tensor | None) -> tuple[Tensor, bool, Counted]:
        """Run a kind that sums. Returns the scores, whether they are finite, and the counts."""
        _, transition, density = self._three
        scores, outputs = self._run(weights)
        counts = outputs.counts
        own: list[Tensor | None] = [None, None, _in_shape(counts.emission, density.shape)]
        if isinstance(chain := self.inputs.chain, IndexedChain):
            own[0] = to_tensor(counts.initial)
            own[1] = _in_shape(counts.transition, transition.shape) if chain.exclusive else None
        summed = Counts._make(
            part if mine is None else None for part, mine in zip(counts, own, strict=True)
        )
        return scores, outputs.finite, Counted(own, summed)


def _in_shape(array: DeviceArray, shape: Sequence[int]) -> Tensor:
    """It is no view to autograd, which forbids changing a view that a Function has returned."""
    return to_tensor(array.reshape(shape)).detach()


def weigh(
    inputs: Sequence[Tensor], counted: Counted, weights: Tensor | None, keep: bool
) -> list[Tensor]:
    """The three's counts, weighted. `counted.own` is overwritten unless it is to `keep`."""
    three = []
    for counts, summed, like in zip(*counted, inputs, strict=False):
        if counts is None:
            counts = to_tensor(summed).reshape(like.shape).to(like.dtype, copy=True)
        elif weights is not None:
            counts = torch.mul(counts, by_sequence(weights, counts), out=None if keep else counts)
        three.append(counts)
    return three


def as_gradients(
    inputs: Sequence[Tensor], three: Sequence[Tensor], spoiled: Tensor | None, *cotangents: Tensor
) -> list[Tensor]:
    """Weighted counts, with spoiled sequences marked, and summed for inputs that are shared."""
    if spoiled is not None:
        added = taint(spoiled, *cotangents)
        three = [
            by_sequence(added, counts).where(by_sequence(spoiled, counts), counts)
            if len(counts) == len(spoiled)
            else counts + added.sum()
            for counts in three
        ]
    return [
        counts if len(counts) == len(like) else counts.sum(0, keepdim=True)
        for counts, like in zip(three, inputs, strict=False)
    ]


def evaluate(kind: str, lengths: Tensor | None, inputs: list[Tensor]) -> list[Tensor]:
    run = Run(kind, lengths, inputs)
    if kind not in SUMMING:
        return run.states()
    weights, *others = inputs[3:]
    scores, _, counted = run.count(weights)
    if kind == "filter_gradient":  # the kernel has applied the weights
        counts = weigh(inputs, counted, None, keep=False)
        return as_gradients(inputs, counts, run.spoiled, weights, *others)
    three = as_gradients(inputs, weigh(inputs, counted, weights, keep=False), run.spoiled, weights)
    return [*three, scores.to(weights.dtype)] if kind == "curvature" else three
