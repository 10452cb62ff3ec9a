"""A training step on data that is already prepared, as a graph would capture it."""

import numpy as np
import torch

from hmrnn_core.bindings import torch as hmm
from tests.cuda import checks
from tests.cuda.strategies import DEVICE, LENGTHS
from tests.support import agreement, cases, oracles

# Each is a strategy and a form of the data.
FORMS = [
    ("thread", "sequences"),
    ("thread", "masks"),
    ("thread", "tensor"),
    ("warp_of_two_vectors", "sequences"),
    ("chunks_by_thread", "sequences"),
]


class Step:
    """Calling it finds the scores and the gradients of their weighted sum."""

    def __init__(self, n_states, form):
        case = cases.random_case("mixing", n_states, lengths=LENGTHS)
        self.case = case = cases.with_masks(case) if form == "masks" else case
        self.inputs = [x.detach().to(DEVICE).requires_grad_() for x in self._logs(case.parameters)]
        self.weights = torch.linspace(-1, 2, len(LENGTHS), device=DEVICE)
        self.data = {"observations": agreement.data_of(case)}
        if form == "tensor":
            padded = torch.tensor(cases.pad(case.sequences, 999), device=DEVICE)
            self.data = {"observations": padded, "lengths": list(LENGTHS)}

    @staticmethod
    def _logs(parameters):
        return agreement.log_tensors(parameters, np.float32)

    def __call__(self):
        scores = hmm.log_likelihood(*self.inputs, **self.data)
        return scores.detach(), *torch.autograd.grad((scores * self.weights).sum(), self.inputs)

    def draw_parameters(self, kind):
        """Overwrite the inputs in place."""
        drawn = cases.random_parameters(kind, *self.case.emission.shape, np.random.default_rng(5))
        with torch.no_grad():
            for target, source in zip(self.inputs, self._logs(drawn), strict=True):
                target.copy_(source)

    def check(self, outputs):
        """Hold what a call returned to the oracle, for the inputs as they are now."""
        expected = oracles.Batch(*(x.numpy(force=True) for x in self.inputs), self.case.sequences)
        checks.assert_scores(outputs[0], expected.log_likelihood, self.case, np.float32)
        counts = expected.counts(self.weights.double().numpy(force=True))
        checks.assert_gradients(outputs[1:], counts, self.case, np.float32)

    def check_spoiled(self, scores, n):
        """Sequence n scores NaN, and the others are right."""
        expected = oracles.Batch(*(x.numpy(force=True) for x in self.inputs), self.case.sequences)
        assert scores[n].isnan()
        scores, expected.log_likelihood[n] = scores.clone(), 0
        scores[n] = 0
        checks.assert_scores(scores, expected.log_likelihood, self.case, np.float32)
