"""Packed sequences, masks, tracing and export: what torch users bring from other layers."""

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support.embedding import assert_derivatives, problem

CALLS = ("log_likelihood", "filter", "smooth", "viterbi")
SYMBOLS = torch.tensor([[0, 1, 0, 0], [2, -1, 1, 1], [1, 2, 2, 0]])
COVARIATES = torch.tensor([[0.5], [1.0], [-1.0]], dtype=torch.float64)
OUTCOMES = torch.tensor([[0, 1, 1, 0], [1, 1, 0, 0], [1, 0, -1, 1]])


def pack(padded, lengths):
    in_order = list(lengths) == sorted(lengths, reverse=True)
    return pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=in_order)


def network(**options):
    return hmm.HMRNN(2, 3, seed=0, dtype=torch.float64, **options)


def augmented(**options):
    return hmm.AugmentedHMRNN(2, 3, 1, seed=0, dtype=torch.float64, **options)


@pytest.mark.parametrize("lengths", [(4, 3, 1), (2, 4, 3)], ids=["sorted", "unsorted"])
@pytest.mark.parametrize("emissions", ["table", "density"])
@pytest.mark.parametrize("name", CALLS)
def test_a_packed_sequence_is_its_padded_tensor(name, emissions, lengths):
    given = problem("shared", emissions, lengths=lengths)
    function = getattr(hmm, name)
    initial, transition, emitted = inputs = given.leaves()
    if emissions == "density":
        actual = function(initial, transition, log_density=pack(emitted, lengths))
    else:
        actual = function(*inputs, pack(given.observations, lengths))
    expected = given.call(function, *inputs)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    last = [each[-1] if isinstance(each, tuple) else each for each in (actual, expected)]
    assert_derivatives(*(torch.autograd.grad(each.square().sum(), inputs) for each in last))


@pytest.mark.parametrize("labels", [None, [2, 1, 0]])
def test_modules_read_a_packed_sequence_as_symbols(labels):
    lengths = [2, 4, 3]
    packed = pack(SYMBOLS, lengths)
    net = network(labels=labels)
    other = augmented(labels=labels)
    assert torch.equal(net(packed), net(SYMBOLS, lengths))
    expected = other(SYMBOLS, COVARIATES, OUTCOMES, lengths)
    torch.testing.assert_close(other(packed, COVARIATES, OUTCOMES), expected, rtol=0, atol=0)
    with pytest.raises(ValueError, match="PackedSequence, which has its own lengths"):
        net(packed, lengths)


def test_a_compiled_module_reads_a_packed_sequence():
    torch.compiler.reset()
    net = network()
    compiled = torch.compile(net, backend="aot_eager")
    for lengths in ([2, 4, 3], [4, 1, 1]):
        assert_derivatives([compiled(pack(SYMBOLS, lengths))], [net(SYMBOLS, lengths)])


@pytest.mark.filterwarnings("ignore")  # torch's own, about tracing
@pytest.mark.parametrize("name", [*CALLS, "module", "augmented"])
def test_jit_trace_is_refused(name):
    logs = [each.detach() for each in network().log_parameters()]
    function, inputs = {
        "module": (network(labels=["a", "b", "c"]), (SYMBOLS,)),
        "augmented": (augmented(), (SYMBOLS, COVARIATES)),
    }.get(name, (lambda symbols: getattr(hmm, name)(*logs, symbols), (SYMBOLS,)))
    with pytest.raises(NotImplementedError, match=r"torch\.export"):
        torch.jit.trace(function, inputs)


@pytest.mark.filterwarnings("ignore")
def test_a_traced_masked_block_reads_new_inputs():
    h1, emission, other = torch.rand(3, 2, 2, dtype=torch.float64).unbind()
    mask = torch.eye(2, dtype=torch.float64)
    traced = torch.jit.trace(hmm.masked_block, (h1, emission, mask))
    assert torch.equal(traced(other, h1, 1 - mask), hmm.masked_block(other, h1, 1 - mask))


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = network(labels=["a", "b", "c"], step=1)

    def forward(self, symbols, lengths):
        logs = self.net.log_parameters()
        calls = [getattr(hmm, name)(*logs, symbols, lengths=lengths) for name in CALLS[1:]]
        return self.net(symbols, lengths), *calls[0], calls[1], *calls[2]


def test_an_exported_module_reads_new_inputs_of_other_sizes(tmp_path):
    decoder = Decoder()
    any_size = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        decoder,
        (SYMBOLS, torch.tensor([2, 4, 3])),
        dynamic_shapes=({0: any_size, 1: any_size}, {0: any_size}),
    )
    torch.export.save(program, tmp_path / "decoder.pt2")
    loaded = torch.export.load(tmp_path / "decoder.pt2").module()
    other = SYMBOLS.T.contiguous(), torch.tensor([3, 1, 2, 0])
    torch.testing.assert_close(loaded(*other), decoder(*other))


def test_an_exported_augmented_module_reads_new_inputs():
    net = augmented()
    exported = torch.export.export(net, (SYMBOLS, COVARIATES, OUTCOMES)).module()
    other = SYMBOLS.flip(1), -COVARIATES, OUTCOMES.flip(0)
    torch.testing.assert_close(tuple(exported(*other)), tuple(net(*other)))


HOLES = torch.tensor([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 0]], dtype=torch.bool)
MASKS = {"bool": HOLES, "int": HOLES.long(), "float": HOLES.double(), "list": HOLES.tolist()}


def run_compiled(function, logs):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager")(logs)


WAYS = {
    "eager": lambda function, logs: function(logs),
    "compiled": run_compiled,
    "vmap": lambda function, logs: torch.func.vmap(function)(torch.stack([logs, logs])),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("emissions", ["table", "density"])
@pytest.mark.parametrize("form", MASKS)
def test_a_mask_as_lengths_is_refused(form, emissions, way):
    given = problem("shared", emissions, lengths=(4, 4, 4))

    def scores(emitted):
        named = {"log_density": emitted}
        if emissions == "table":
            named = {"log_emission": emitted, "observations": given.observations}
        return hmm.log_likelihood(given.initial, given.transition, lengths=MASKS[form], **named)

    with pytest.raises((TypeError, ValueError), match=r"lengths .*mask.* -1"):
        WAYS[way](scores, given.emitted)


@pytest.mark.parametrize("hidden", [-1, 0], ids=["symbols", "densities"])
def test_the_advice_for_a_mask_with_holes_sums_over_the_hidden_steps(hidden):
    log_initial, log_transition, log_emission = (x.detach() for x in network().log_parameters())
    symbols = SYMBOLS.clamp_min(0)
    if hidden:
        given = {"log_emission": log_emission, "observations": symbols.where(HOLES, hidden)}
    else:
        given = {"log_density": log_emission.T[symbols].where(HOLES[..., None], hidden)}
    actual = hmm.log_likelihood(log_initial, log_transition, **given)
    every = torch.cartesian_prod(*[torch.arange(3)] * 4)
    scores = hmm.log_likelihood(log_initial, log_transition, log_emission, every)
    agree = ((every == symbols[:, None]) | ~HOLES[:, None]).all(-1)
    assert_derivatives([actual], [scores.where(agree, -torch.inf).logsumexp(1)])


def test_numpy_refuses_a_packed_sequence_with_advice_that_works():
    packed = pack(SYMBOLS, (2, 4, 3))
    with pytest.raises(TypeError, match="pad_packed_sequence"):
        hmrnn.Sequences(packed)
    data = hmrnn.Sequences(*pad_packed_sequence(packed, batch_first=True))
    assert data.lengths.tolist() == [2, 4, 3]


def test_text_needs_labels_to_be_matched_to():
    with pytest.raises(TypeError, match="holds text"):
        network()([["b", "b"]])
    by_name = network()(hmrnn.Sequences([[1, 1]]))
    assert network(labels=["a", "b", "c"])([["b", "b"]]) == by_name
