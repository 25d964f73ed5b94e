"""A dtype whose tangents have another dtype, as quantized training uses it."""

import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import primal_tangent_dtype
from tests.support import each_engine

QUANTIZED = primal_tangent_dtype(jnp.int8, jnp.float32)

quantize = jax.custom_vjp(lambda x: (4 * x).astype(jnp.int8).astype(QUANTIZED))
quantize.defvjp(lambda x: (quantize(x), None), lambda _, cotangent: (4 * cotangent,))
restore = jax.custom_vjp(lambda q: q.astype(jnp.int8) / 4)
restore.defvjp(lambda q: (restore(q), None), lambda _, cotangent: (cotangent / 4,))


@each_engine
def test_a_gradient_passes_through_integers(run):
    def loss(x):
        rows = jnp.concatenate([jax.vmap(quantize)(x)[::-1], quantize(x[:1])])
        return lax.scan(lambda total, q: (total + restore(q) ** 2, None), 0.0, rows)[0]

    value, gradient = run(jax.value_and_grad(loss))(jnp.array([0.3, 1.6]))
    assert value == 2 * 0.25**2 + 1.5**2 and gradient.tolist() == [1, 3]


@each_engine
def test_the_gradient_by_such_an_array_has_the_tangent_dtype(run):
    used, unused = run(jax.grad(lambda q, _: restore(q), (0, 1)))(quantize(1.0), quantize(1.0))
    assert (used, unused) == (0.25, 0) and used.dtype == unused.dtype == jnp.float32


@each_engine
def test_a_floating_primal_is_differentiated_through_its_conversions(run):
    dtype = primal_tangent_dtype("bfloat16", "float32")
    half = jnp.bfloat16(2)
    value, tangent = run(lambda x: jax.jvp(lambda y: y.astype(dtype), (x,), (x,)))(half)
    assert value.dtype is dtype and tangent.dtype == jnp.float32 and tangent == 2
    assert run(jax.grad(lambda x: x.astype(dtype).astype("bfloat16") ** 2))(half) == 4


def test_only_its_primal_dtype_converts():
    assert primal_tangent_dtype("int8", "float32") is QUANTIZED
    for misuse in [lambda: jnp.ones(1).astype(QUANTIZED), lambda: quantize(1.0).astype("float32")]:
        with pytest.raises(ValueError, match="Cannot convert"):
            misuse()
    with pytest.raises(TypeError, match="floating one"):
        primal_tangent_dtype("int8", "int32")
