"""An array that is compared with its own extreme has one value, however XLA fuses what makes it."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, random_array

SEGMENTS = np.array([0, 0, 1, 1, 1, 2, 2, 0])


def summed_gradient(function):
    return jax.grad(lambda x: function(x).sum())


def through_a_product(function):
    """The product keeps the result in memory, while the operand is computed again."""
    return jax.grad(lambda x: jnp.tanh(function(x) @ (x[:1].T * x[1:2]) / x.size).sum() * x.size)


USES = {
    "max": summed_gradient(lambda x: x.max(0)),
    "min of rows": summed_gradient(lambda x: x.min(1)),
    "jitted max": jax.jit(summed_gradient(lambda x: x.max(0))),
    "mapped max": jax.vmap(summed_gradient(jnp.max), 1),
    "cummax": summed_gradient(lambda x: lax.cummax(x, 0)),
    "segment_max": summed_gradient(lambda x: jax.ops.segment_max(x, SEGMENTS, 3)),
    "maximum": through_a_product(lambda x: jnp.maximum(x, 0.5)),
    "clip": through_a_product(lambda x: jnp.clip(x, 0.1, 2)),
    "mask": lambda x: x == x.max(0, keepdims=True),
    "threshold": lambda x: x >= x.max(0),
    "nanargmax": lambda x: jnp.nanargmax(x, 0),
}


@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize("width", [8, 200])
def test_compiled_results_are_the_eager_ones(name, width):
    def function(a, b, c):
        """Either product can be fused with the addition."""
        return USES[name](a * b[0] + c * c)

    shapes = [(width,), (width,), (8, width)]
    for seed in range(3):
        operands = [random_array(shape, seed=3 * seed + i) for i, shape in enumerate(shapes)]
        assert_close(jax.jit(function)(*operands), function(*operands), 1e-3)
