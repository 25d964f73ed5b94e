import distrax
import pytest
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_a_spline_flow_and_its_gradient():
    def loss(knots):
        spline = distrax.RationalQuadraticSpline(knots, -3.0, 3.0)
        flow = distrax.Transformed(distrax.Normal(0.0, 1.0), spline)
        return -flow.log_prob(jnp.linspace(-1.5, 1.5, 9)).mean()

    value, gradient = jax.jit(jax.value_and_grad(loss))(jax.random.normal(jax.random.key(0), (13,)))
    assert_allclose([value, jnp.linalg.norm(gradient)], [4.663435, 3.762653], 1e-3)


@pytest.mark.parametrize(
    "function",
    [lambda x: jnp.tanh(2 * x + 1), jnp.square, lambda x: x**3, jax.jit(lambda x: jnp.exp(x) / 2)],
)
def test_a_function_is_inverted_through_its_jaxpr(function):
    x = jnp.array([0.1, 0.3])
    inverse, log_determinant = distrax.Lambda(function).inverse_and_log_det(function(x))
    assert_allclose(inverse, x, 1e-4)
    assert_allclose(log_determinant, -jnp.log(jax.vmap(jax.grad(function))(x)), 1e-3)
