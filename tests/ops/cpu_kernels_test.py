"""The kernels that compiled programs call on the CPU give what the eager engine gives."""

from functools import partial

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax

KEYS = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64"


def awkward(shape, dtype, seed=0):
    """Random bits, with many ties, and with both zeros, infinities and NaNs of either sign."""
    rng, dtype = np.random.default_rng(seed), jnp.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    x = np.frombuffer(rng.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape).copy()
    special = (
        [0, -0.0, np.inf, -np.inf, np.nan, -np.nan]
        if jnp.issubdtype(dtype, jnp.inexact)
        else [0, 1]
    )
    chosen = rng.random(shape) < 0.3
    x[chosen] = rng.choice(np.array(special).astype(dtype), chosen.sum())
    return x


def assert_same_bits(function, *args, kernel):
    assert f"javelin_{kernel}" in jax.jit(function).lower(*args).as_text()
    for got, want in zip(
        *map(jax.tree.leaves, (jax.jit(function)(*args), function(*args))), strict=True
    ):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if got.dtype.itemsize == 2:  # The eager engine widens these, which quiets a NaN.
            np.testing.assert_array_equal(np.float32(got), np.float32(want))
        else:
            assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("dtype", KEYS.split())
def test_sorts_of_every_length(x64, dtype):
    def sorts(arrays):
        return [(lax.sort(x), jnp.argsort(x)) for x in arrays]

    shapes = [(40, 1), (9, 7), (3, 41), (2, 81), (300, 100), (5000,), (140_000,)]
    with np.errstate(invalid="ignore"):
        assert_same_bits(sorts, [awkward(shape, dtype) for shape in shapes], kernel="sort")


@pytest.mark.parametrize("dimension", [0, 1, 2])
def test_sorts_by_several_keys_with_any_payload(x64, dimension):
    dtypes = ["bool", "float32", "int8", "complex128", "float64", "uint16"]
    arrays = [awkward((50, 3, 90), dtype, seed) for seed, dtype in enumerate(dtypes)]
    assert_same_bits(partial(lax.sort, dimension=dimension, num_keys=3), arrays, kernel="sort")


def test_a_tiny_solve_is_unrolled_only_in_a_loop():
    def solve(x):
        return jnp.linalg.solve(jnp.eye(3) + jnp.outer(x, x), x)

    def looped(x):
        return lax.fori_loop(0, 2, lambda _, x: solve(x), x)

    x = jnp.arange(3.0)
    assert ["custom_call" in jax.jit(f).lower(x).as_text() for f in (solve, looped)] == [
        True,
        False,
    ]
    np.testing.assert_allclose(jax.jit(looped)(x), jax.jit(solve)(solve(x)), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("n", [3, 6, 9])
def test_small_factorizations_in_a_loop_call_no_kernel(x64, n):
    def everything(a):
        positive = a @ a.T
        return (
            jnp.linalg.solve(a, positive),
            jax.grad(lambda b: jnp.linalg.solve(a, b) @ a[0])(a[1]),
            jnp.linalg.slogdet(a),
            jnp.linalg.det(a),
            jnp.linalg.cholesky(positive),
            jnp.linalg.cholesky(-positive),
            lax.linalg.triangular_solve(a, positive, unit_diagonal=True),
            lax.linalg.triangular_solve(a, positive, left_side=True, lower=True, transpose_a=True),
        )

    stack = np.random.default_rng(n).normal(size=(4, n, n))
    stack[1, 0, 0], stack[2, 1, 1] = 0, np.nan
    looped = jax.jit(partial(lax.map, everything))
    assert "custom_call" not in looped.lower(stack).as_text()
    results = jax.tree.leaves(looped(stack))
    for got, want in zip(results, jax.tree.leaves(jax.vmap(everything)(stack)), strict=True):
        np.testing.assert_allclose(got[::3], want[::3], rtol=1e-8, atol=1e-10)
        np.testing.assert_array_equal(np.isfinite(got[1:3]).all(), np.isfinite(want[1:3]).all())
    np.testing.assert_allclose(results[0][1], stack[1].T, atol=1e-10)
