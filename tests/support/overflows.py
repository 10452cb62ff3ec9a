"""Batches in which one sequence meets a NaN or +inf, and what must hold for them on any device."""

from dataclasses import replace

import torch

from tests.support import embedding

LENGTHS = (5, 4, 3)
BAD = 1  # the sequence
# A shape of `embedding.SHAPES`, the emissions, the input that gets the value, and where in it.
PLACES = {
    "density": ("shared", "density", "emitted", (BAD, 2, 0)),
    "density_by_step": ("by_step", "density", "emitted", (BAD, 3, 1)),
    "own_table": ("shared", "own_table", "emitted", (BAD, 1)),
    "shared_table": ("shared", "table", "emitted", (0, 2)),
    "own_initial": ("own_initial", "density", "initial", (BAD, 1)),
    "own_transition": ("by_sequence", "density", "transition", (BAD, 0, 1, 0)),
    "one_step": ("by_both", "density", "transition", (BAD, 2, 0, 1)),
    "last_shared_step": ("by_step", "density", "transition", (0, 3, 0, 1)),
}


def problems(place, value):
    """A problem with `value` at `place`, and the same with the bad sequence emptied."""
    shape, emissions, name, index = PLACES[place]
    lengths = (4, 5, 3) if place == "last_shared_step" else LENGTHS
    clean = embedding.problem(shape, emissions, lengths=lengths, zeros=0)
    if clean.observations is not None:
        clean.observations.clamp_(max=1)
        clean.observations[BAD, 1] = 2  # which no other sequence shows
    logs = getattr(clean, name).clone()
    logs[index] = value
    return replace(clean, **{name: logs}), replace(clean, lengths=(lengths[0], 0, lengths[2]))


def _results(given, functions, name):
    inputs = given.leaves()
    result = given.call(getattr(functions, name), *inputs)
    if name == "viterbi":
        return inputs, [result.log_probability]
    return inputs, list(result) if name == "filter" else [result]


def assert_spoiled_alone(gradients, without):
    """Shared gradients have NaN. Of those by sequence, only the bad sequence's has."""
    for gradient, expected in zip(gradients, without, strict=True):
        if len(gradient) == len(LENGTHS):
            assert gradient[BAD].isnan().any()
            embedding.assert_derivatives([gradient[::2]], [expected[::2]])
        else:
            assert gradient.isnan().any()


def check(functions, name, place, value):
    """Values and gradients, under a loss that uses the bad sequence and one that leaves it out."""
    given, emptied = problems(place, value)
    inputs, outputs = _results(given, functions, name)
    clean_inputs, clean_outputs = _results(emptied, functions, name)
    for output, expected in zip(outputs, clean_outputs, strict=True):
        assert output[BAD].isnan().all()
        embedding.assert_derivatives([output[::2]], [expected[::2]])

    cotangents = embedding.random_like(outputs)
    without = torch.autograd.grad(clean_outputs, clean_inputs, cotangents)
    gradients = torch.autograd.grad(outputs, inputs, cotangents, retain_graph=True)
    assert_spoiled_alone(gradients, without)

    for cotangent in cotangents:
        cotangent[BAD] = 0
    embedding.assert_derivatives(torch.autograd.grad(outputs, inputs, cotangents), without)
