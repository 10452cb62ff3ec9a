"""`torch.autograd.functional`, whose `jvp` and `hvp` differentiate a backward pass by its input."""

from dataclasses import replace

import pytest
import torch
from torch import func
from torch.autograd import functional

from tests.support.embedding import assert_derivatives, problem, random_like

SHAPES = ("shared", "by_sequence", "by_step", "by_both")
ALL = (0, 1, 2)


def prepare(shape, name, emissions="density"):
    """A scalar loss as we and the oracle compute it, its inputs, and a direction."""
    given = problem(shape, emissions, lengths=(4, 2, 0, 3), zeros=0)

    def loss_of(outputs_of):
        return lambda *inputs: sum((x * x).sum() for x in outputs_of(name, *inputs))

    inputs = given.initial, given.transition, given.emitted
    return loss_of(given.outputs), loss_of(given.expected), inputs, tuple(random_like(inputs))


@pytest.mark.parametrize("product", [functional.hvp, functional.vhp])
@pytest.mark.parametrize("emissions", ["table", "density"])
@pytest.mark.parametrize("shape", SHAPES)
def test_hessian_products(shape, emissions, product):
    ours, oracle, inputs, direction = prepare(shape, "log_likelihood", emissions)
    expected = functional.vhp(oracle, inputs, direction)[1]
    assert_derivatives(product(ours, inputs, direction)[1], expected)


@pytest.mark.parametrize("name", ["log_likelihood", "filter", "smooth"])
@pytest.mark.parametrize("shape", SHAPES)
def test_jvp(shape, name):
    ours, oracle, inputs, direction = prepare(shape, name)
    assert_derivatives(*([functional.jvp(f, inputs, direction)[1]] for f in (ours, oracle)))


def test_an_impossible_sequence_leaves_a_hessian_product_alone():
    whole = problem("shared", lengths=(4, 4, 3))
    whole.emitted[1, 2] = -torch.inf
    inputs = whole.initial, whole.transition, whole.emitted
    direction = tuple(10 * each for each in random_like(inputs))

    def product(given):
        return functional.hvp(
            lambda *x: given.outputs("log_likelihood", *x)[0].sum(), inputs, direction
        )[1]

    assert_derivatives(product(whole), product(replace(whole, lengths=(4, 0, 3))))


@pytest.mark.parametrize("name", ["log_likelihood", "filter", "smooth"])
def test_jvp_is_0_for_an_impossible_sequence(name):
    given = problem("shared", lengths=(4, 4, 3))
    given.emitted[1, 2] = -torch.inf
    inputs = given.initial, given.transition, given.emitted
    direction = tuple(random_like(inputs))
    actual = functional.jvp(lambda *x: given.outputs(name, *x), inputs, direction)[1]
    assert not any(each[1].any() for each in actual)
    assert_derivatives(actual, func.jvp(lambda *x: given.outputs(name, *x), inputs, direction)[1])


@pytest.mark.parametrize("transform", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("name", ["log_likelihood", "filter", "smooth"])
@pytest.mark.parametrize("shape", ["shared", "by_step"])
def test_the_derivative_of_a_jvp_by_its_direction_is_the_gradient(shape, name, transform):
    ours, oracle, inputs, direction = prepare(shape, name)
    actual = transform(lambda *v: func.jvp(ours, inputs, v)[1], ALL)(*direction)
    assert_derivatives(actual, func.grad(oracle, ALL)(*inputs))


@pytest.mark.parametrize("product", [functional.hvp, functional.vhp])
@pytest.mark.parametrize("place", ALL)
def test_third_derivatives_raise(place, product):
    """The loss keeps terms of lower order, so a derivative that was dropped would not show."""
    ours, _, inputs, direction = prepare("shared", "log_likelihood")
    inputs[place].requires_grad_()
    value, products = product(ours, inputs, direction, create_graph=True)
    with pytest.raises(NotImplementedError, match="third"):
        torch.autograd.grad(value + products[place].sum(), inputs[place])


@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("middle", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
def test_third_derivatives_raise_under_transforms(inner, middle, outer):
    ours, _, inputs, _ = prepare("shared", "log_likelihood")
    with pytest.raises(NotImplementedError, match="third"):
        outer(middle(inner(ours)))(*inputs)


@pytest.mark.parametrize("product", [functional.hvp, functional.vhp])
@pytest.mark.parametrize("name", ["filter", "smooth"])
def test_hessian_products_of_states_raise(name, product):
    ours, _, inputs, direction = prepare("shared", name)
    with pytest.raises(NotImplementedError, match="second"):
        product(ours, inputs, direction)
