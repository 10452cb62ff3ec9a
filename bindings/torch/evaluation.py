"""What each kind of sweep computes from plain tensors. derivatives.py ties the kinds together.

The inputs begin with `initial`, (N or 1, K); `moves`, (N or 1, T - 1 or 1, K, K); and `density`,
(N, T, K). "The three" below are tensors of those shapes, and `weights` is (N,).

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
from typing import Any

import torch
from torch import Tensor

from hmrnn_core.bindings.torch import devices, symbols
from hmrnn_core.bindings.torch.spoiled import by_sequence, find_spoiled, taint
from hmrnn_core.kernels.job import Arrays, Call, Chain
from hmrnn_core.plan import Model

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
    "filter_gradient": "filter_gradient",
}


def allocate_outputs(kind: str, inputs: list[Tensor]) -> list[Tensor]:
    """Tensors of the shapes that `evaluate` returns."""
    initial, moves, density = (tensor.new_empty(tensor.shape) for tensor in inputs[:3])
    scores = density.new_empty(density.shape[0])
    if kind in SUMMING:
        return [initial, moves, density, scores][: 4 if kind == "curvature" else 3]
    if kind == "viterbi":
        return [scores, density.new_empty(density.shape[:2], dtype=torch.int64)]
    if kind in ("filter", "filter_tangent"):
        return [scores, density, torch.empty_like(density)]
    return [scores if kind == "value" else density]


def with_all_axes(initial: Tensor, moves: Tensor, density: Tensor) -> list[Tensor]:
    """The three, where the first two may lack their leading axes."""
    return [
        initial[None] if initial.ndim == 1 else initial,
        moves[None, None] if moves.ndim == 2 else moves,
        density,
    ]


def _choose_chain(kind: str, initial: Tensor, moves: Tensor, n: int) -> Chain:
    if moves.shape[1] > 1:
        return "by_both" if len(moves) == n else "by_step"
    shared = len(initial) == len(moves) == 1 and kind in (*PLAIN, "gradient")
    return "shared" if shared else "by_sequence"


class Run:
    """One kind's run of the kernels."""

    def __init__(self, kind: str, lengths: Tensor | None, inputs: list[Tensor]) -> None:
        self.kind, self.shapes = kind, [tensor.shape for tensor in inputs[:3]]
        initial, moves, density, *self.rest = map(devices.packed, inputs)
        self.n, self.width, k = density.shape
        self.engine = devices.engine_for(density.device)
        self.batch = symbols.batch_for(lengths, self.n, self.width)
        self.chain, self.arrays = _choose_chain(kind, initial, moves, self.n), Arrays(density)
        self.tangent = kind in ("curvature", "filter_tangent")
        self.spoiled: Tensor | None = None  # after a run: (N,) flags, or None if it found none
        if self.chain == "shared":
            shared = self.engine.share(initial[0], moves[0, 0], initial.new_empty(k, 0))
            self.job: devices.Job = shared, self.batch, None
            return
        model = Model(devices.DTYPES[density.dtype], k, 0, self.chain, self.tangent)
        self.job = model, self.batch, None
        stride = moves[0].numel() if len(moves) > 1 else 0
        self.give(initial=initial.expand(self.n, k).contiguous(), moves=moves, moves_stride=stride)
        if self.tangent:
            start, along, emitted = self.rest[-3:]
            start = start.expand(self.n, k).contiguous()
            self.give(initial_tangent=start, moves_tangent=along, density_tangent=emitted)

    def give(self, **arrays: Any) -> None:
        self.arrays = self.arrays._replace(**arrays)

    def blank(self, *shape: int, padding: int = 0, dtype: torch.dtype | None = None) -> Tensor:
        """A tensor by sequence for the kernels to fill, which they do only at real steps."""
        density, full = self.arrays.density, self.batch.n_steps == self.n * self.width > 0
        tensor: Tensor = density.new_empty((self.n, *shape), dtype=dtype)
        return tensor if full else tensor.fill_(padding)

    def run(self, weights: Tensor | None = None) -> devices.Outcome:
        arrays = self.arrays
        scores, counts, finite = self.engine.run(_CALLS[self.kind], self.job, weights, arrays)
        if not self.tangent:
            self.spoiled = None if finite else scores.isnan()
        elif not self.engine.known_valid(arrays.initial, arrays.moves, arrays.density):
            # These scores are tangents, which do not show it.
            self.spoiled = find_spoiled(self.batch, arrays)
            return scores.masked_fill(self.spoiled, torch.nan), counts, False
        return scores, counts, finite

    def states(self) -> list[Tensor]:
        """The outputs of the kinds that sum nothing."""
        _, width, k = self.arrays.density.shape
        if self.kind == "viterbi":
            results = [self.blank(width, padding=-1, dtype=torch.int64)]
        else:
            results = [
                self.blank(width, k) for _ in range({"value": 0, "smooth": 1}.get(self.kind, 2))
            ]
        self.give(**dict(zip(("results", "predictions"), results[::-1], strict=False)))
        scores, _, finite = self.run()
        if not finite:
            for result in results:
                lost = by_sequence(~scores.isfinite(), result)
                result.masked_fill_(lost, -1 if self.kind == "viterbi" else torch.nan)
        return (
            results if self.kind == "smooth" else [scores.to(self.arrays.density.dtype), *results]
        )

    def count(self, weights: Tensor | None) -> devices.Outcome:
        """Run a kind that sums. What is kept by sequence stays in `arrays`, not weighted."""
        initial, moves, density = self.shapes
        self.give(results=self.blank(*density[1:]))
        if self.chain != "shared":
            self.give(initial_counts=self.blank(initial[1]))
        if self.chain in ("by_sequence", "by_both"):
            self.give(move_counts=self.blank(*moves[1:]))
        if self.kind == "filter_gradient":
            self.give(by_predicted=self.rest[1], by_filtered=self.rest[2])
        return self.run(weights)

    @property
    def own_counts(self) -> tuple[Tensor | None, ...]:
        """For each of the three, its counts by sequence, or None if the kernel summed them."""
        return self.arrays.initial_counts, self.arrays.move_counts, self.arrays.results


def weigh(
    inputs: Sequence[Tensor],
    own: Sequence[Tensor | None],
    summed: Sequence[Tensor],
    weights: Tensor | None,
    keep: bool,
) -> list[Tensor]:
    """The three's counts, weighted: by sequence where `own` has them, and otherwise summed.

    `own` is overwritten unless it is to `keep`.
    """
    three = []
    for place, (counts, like) in enumerate(zip(own, inputs, strict=False)):
        if counts is None:
            counts = summed[place].reshape(like.shape).to(like.dtype, copy=True)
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
    weights = run.rest[0]
    scores, summed, _ = run.count(weights)
    fed = kind == "filter_gradient"  # then the kernel has applied the weights
    counts = weigh(inputs, run.own_counts, summed, None if fed else weights, keep=False)
    three = as_gradients(inputs, counts, run.spoiled, *(run.rest if fed else [weights]))
    return [*three, scores.to(weights.dtype)] if kind == "curvature" else three
