"""Large products go to our kernel on the CPU, in any arrangement of axes, and change no result."""

import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, random_array


def by_rows(x, y):
    return jnp.einsum("ik,jk->ij", x, y)


def whole_numbers(shape, dtype="float32", seed=0):
    """Their products are exact, in whatever order they are added."""
    real = random_array(shape, "int32", seed).astype(dtype)
    return real + 1j * real[::-1, ::-1] if "complex" in dtype else real


@pytest.mark.parametrize("seed", range(40))
def test_random_arrangements(seed, x64):
    rng = random.Random(seed)
    extents = {
        "b": rng.choice([1, 3]),
        "c": rng.choice([1, 5]),
        "i": rng.choice([1, 2]),
        "j": rng.choice([1, 3]),
    }
    extents |= {"l": rng.choice([1, 2]), **{side: rng.choice([65, 96, 131]) for side in "mnk"}}
    left, right = rng.sample("bcimlk", 6), rng.sample("bcjnlk", 6)
    if seed % 2:  # The usual orders, which need no copy.
        left, right = (rng.choice(["bcimlk", "bclkim", "bimclk"]), rng.choice(["bcjnlk", "blkcjn"]))
    dtype = rng.choice(["float32", "float64", "complex64", "complex128"])
    x, y = (whole_numbers([extents[a] for a in axes], dtype, seed) for axes in (left, right))
    numbers = [[[axes.index(a) for a in role] for axes in (left, right)] for role in ("lk", "cb")]
    order = rng.sample(range(6), 6)

    def product(x, y, shuffled):
        unshuffled = lax.transpose(shuffled, np.argsort(order))
        return lax.dot_general(x, y, numbers), lax.dot_general(unshuffled, y, numbers)

    args = x, y, x.transpose(order)
    assert "matmul" in jax.jit(product).lower(*args).compile().as_text()
    assert_close(jax.jit(product)(*args), product(*args), 0)


@pytest.mark.parametrize("shape", [(8, 2000, 300), (2000, 8, 300), (9, 9, 40_000)])
def test_thin_products(shape):
    m, n, k = shape
    x, y = whole_numbers((m, k)), whole_numbers((n, k))
    assert_close(jax.jit(by_rows)(x, y), x @ y.T, 0)


@pytest.mark.parametrize("seed", range(12))
def test_many_small_products(seed, x64):
    rng = random.Random(seed)
    extents = {side: rng.randint(13, 40) for side in "mnk"} | {"b": 512}
    left, right = ("".join(rng.sample(axes, 3)) for axes in ("bmk", "bnk"))
    dtype = rng.choice(["float32", "float64", "complex64", "complex128"])
    x, y = (whole_numbers([extents[a] for a in axes], dtype, seed) for axes in (left, right))
    product = jax.jit(lambda x, y: jnp.einsum(f"{left},{right}->bmn", x, y))
    assert "matmul" in product.lower(x, y).compile().as_text()
    assert_close(product(x, y), np.einsum(f"{left},{right}->bmn", x, y), 0)


def test_a_plain_complex_product_and_its_gradient():
    x, y = whole_numbers((70, 90), "complex64"), whole_numbers((90, 80), "complex64", seed=1)
    assert "matmul" in jax.jit(jnp.matmul).lower(x, y).compile().as_text()
    assert_close(jax.jit(jnp.matmul)(x, y), x @ y, 0)
    gradient = jax.jit(jax.grad(lambda x: (x @ y).real.sum()))(x)
    assert_close(gradient, np.tile(y.sum(1), (70, 1)), 0)


def test_nan_and_infinity_spread():
    x, y = np.zeros((64, 64), np.float32), np.ones((64, 64), np.float32)
    y[5, 3], y[7, 0] = np.nan, np.inf
    assert np.isnan(jax.jit(by_rows)(x, y)).all(0).nonzero()[0].tolist() == [5, 7]


def test_inside_loops_and_gradients():
    def loss(weight, xs):
        return lax.map(lambda x: (x @ weight.T).sum(), xs).sum()

    args = whole_numbers((80, 70)), whole_numbers((3, 90, 70))
    assert_close(jax.jit(jax.grad(loss))(*args), np.tile(args[1].sum((0, 1)), (80, 1)), 0)


def test_large_products_call_the_kernel_and_all_are_counted():
    for function, side, is_called in [
        (by_rows, 4, False),
        (jnp.matmul, 128, True),
        (by_rows, 128, True),
    ]:
        compiled = jax.jit(function).lower(*[jnp.ones((side, side))] * 2).compile()
        assert ("matmul" in compiled.as_text()) == is_called
        assert compiled.cost_analysis()["flops"] == 2 * side**3


@pytest.mark.parametrize("seed", range(12))
def test_wide_products_whose_left_operand_is_copied(seed, x64):
    rng = random.Random(seed)
    m, n, k = rng.choice([401, 1031, 1700]), rng.choice([131, 385, 901]), rng.choice([65, 257, 530])
    dtype = rng.choice(["float32", "float64"])
    left, right = ["mk", "km"][seed % 2], rng.choice(["kn", "nk"])
    extents = {"m": m, "n": n, "k": k}
    x, y = (whole_numbers([extents[a] for a in axes], dtype, seed) for axes in (left, right))
    expected = (x if left == "mk" else x.T) @ (y if right == "kn" else y.T)
    numbers = ((left.index("k"),), (right.index("k"),)), ((), ())
    for product in (lax.dot_general, jax.jit(lax.dot_general, static_argnums=2)):
        assert_close(product(x, y, numbers), expected, 0)


def test_a_large_product_has_the_same_bits_eagerly_and_for_any_part():
    x, y = random_array((900, 700), "float32"), random_array((700, 500), "float32", 1)
    whole = jax.jit(jnp.matmul)(x, y)
    assert_close(jnp.matmul(x, y), whole, 0)
    assert_close(jnp.matmul(x[:50], y[:, :40]), whole[:50, :40], 0)
