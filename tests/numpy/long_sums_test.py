"""Products and sums of many terms. Equal terms are the worst case, since their errors add up."""

import math

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.ops import long_products
from tests.numpy.long_sums import assert_totals, factors, products, scatters, window_sums
from tests.support import assert_close, each_engine, each_seed, primitives_of, random_array


@each_engine
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_long_products_do_not_drift(run, dtype):
    x, y, want = factors(dtype)
    assert_totals(run(products)(x, y), want)


@each_engine
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_long_products_of_half_precision_are_rounded_once(run, dtype):
    x, y, want = factors(dtype)
    results = run(lambda x, y: [x[None] @ y[:, None], jnp.einsum("ab,ab", x[:, None], y[:, None])])(
        x, y
    )
    assert [z.item() for z in results] == [jnp.asarray(want, dtype).item()] * 2


@each_engine
def test_a_long_product_of_wide_matrices_does_not_drift(run):
    x, y, want = factors("float32", 2**21)
    product = run(lambda x, y: jnp.stack([x] * 8, 1).T @ jnp.stack([y] * 8, 1))(x, y)
    assert_totals({"product": product}, want, 1e-5)


@each_seed(12)
def test_blocks_keep_any_arrangement_of_axes(seed, monkeypatch):
    for name, value in [("LONGEST_CHAIN", 12), ("_CHAIN_BLOCK", 5), ("_LONGEST_TILED", 12)]:
        monkeypatch.setattr(long_products, name, value)
    monkeypatch.setattr(long_products, "_TILED_BLOCK", 7)
    rng = np.random.default_rng(seed)
    extents = dict(zip("abijkmn", rng.choice([1, 2, 3, 9], 7), strict=True)) | {"i": 13 + seed}
    batch, summed = "ab"[: rng.integers(3)], "ijk"[: rng.integers(1, 4)]
    free = [label * rng.integers(2) for label in "mn"]
    labels = ["".join(rng.permutation(list(batch + summed + own))) for own in free]
    dtype = ["float32", "complex64", "bfloat16"][seed % 3]
    x, y = (random_array([extents[a] for a in own], dtype, i) for i, own in enumerate(labels))
    numbers = [[[own.index(a) for a in group] for own in labels] for group in (summed, batch)]
    formula = f"{labels[0]},{labels[1]}->{batch}{free[0]}{free[1]}"
    want = np.einsum(formula, x.astype(complex), y.astype(complex))

    def product(x, y):
        return lax.dot_general(jnp.asarray(x).T.T, y, numbers)

    for got in (product(x, y), jax.jit(product)(x, y)):
        assert got.dtype == dtype
        tolerance = 1e-2 if dtype == "bfloat16" else 1e-4
        np.testing.assert_allclose(np.asarray(got, complex), want, tolerance, tolerance)


@each_engine
def test_long_products_with_vectors_keep_their_axes(run):
    size = 2**13 + 5
    cases = {
        "bmk,bk->bm": [(2, 3, size), (2, size)],
        "bk,bmkn->bmn": [(2, size), (2, 3, size, 2)],
        "bkm,bkn->bmn": [(2, size, 3), (2, size, 1)],
        "bmk,bkn->bmn": [(2, 1, size), (2, size, 1)],
        "kb,kb->b": [(size, 3), (size, 3)],
        "mk,kn->mn": [(1, size), (size, 3)],
        "mbk,kb->bm": [(3, 2, size), (size, 2)],
    }
    for formula, shapes in cases.items():
        x, y = (random_array(shape, seed=i) for i, shape in enumerate(shapes))
        got = run(lambda x, y, formula=formula: jnp.einsum(formula, x, y))(x, y)
        np.testing.assert_allclose(got, np.einsum(formula, x, y, dtype=float), atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 8192, 1), (3, 8192, 2), (64, 2**18, 8)], ids=str)
def test_an_ordinary_product_stays_one_operation(shape):
    x, y = (jax.ShapeDtypeStruct(own, "float32") for own in (shape[:2], shape[1:]))
    text = jax.jit(jnp.matmul).lower(x, y).as_text()
    assert text.count("stablehlo.dot_general") == 1
    assert "reduce" not in text
    assert primitives_of(jnp.matmul, x, y) == ["dot_general"]


@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "compiled"])
def test_long_convolutions_and_windows_do_not_drift(run):
    x, y, want = factors("float32")
    assert_totals(run(window_sums)(x, y), want)
    x, y, want = factors("complex64", 2**17)
    assert_totals({"complex": run(lambda x, y: jnp.convolve(x, y, "valid"))(x, y)}, want)


@each_engine
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_sum_over_many_short_axes_does_not_drift(run, dtype):
    x = jnp.full((16, 32, 2, 32, 32), 0.1, dtype)
    sums = run(lambda x: {"all": jnp.sum(x), "some": 2 * jnp.sum(x, (0, 1, 3, 4))})(x)
    assert_totals(sums, x.size * float(np.float32(0.1)), 5e-5)


@each_engine
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_many_updates_of_one_element_do_not_drift(run, dtype):
    terms = jnp.full(2**18, 0.1, dtype)
    assert_totals(run(scatters)(terms), 2**18 * complex(terms[0]).real, 1e-6)


@each_engine
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn"])
def test_counts_hold_their_value(run, dtype):
    size = 70001

    def counts(x):
        return [
            jnp.histogram(x, 1)[0],
            jnp.histogram2d(x, x, 1)[0],
            jnp.histogramdd(x[:, None], 1)[0],
            jnp.average(x, returned=True)[1],
        ]

    def weights(x):
        return [
            jnp.histogram(x, 1, weights=x)[0],
            jnp.histogram2d(x, x, 1, weights=x)[0],
            jnp.bincount(jnp.zeros(x.shape, int), x, length=1),
            jnp.average(x, weights=x, returned=True)[1],
        ]

    ones = jnp.ones(size, dtype)
    assert [z.item() for z in run(counts)(ones)] == [size] * 4
    # bfloat16 has the range for a total of weights, which is rounded like any other sum.
    want = jnp.bfloat16(size).item() if dtype == "bfloat16" else size
    assert [z.item() for z in run(weights)(ones)] == [want] * 4
    assert jnp.histogram(ones, 1, density=True)[0].dtype == dtype
    assert {z.dtype.name for z in counts(ones[:16]) + weights(ones[:16])} == {dtype, "int32"}


@each_engine
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_weighted_counts_of_narrow_integers_do_not_wrap(run, dtype):
    x = np.full(1000, 100, dtype)
    assert run(lambda x: jnp.bincount(x * 0, x, length=1))(x).tolist() == [100_000]


@each_engine
def test_small_terms_beside_a_huge_one_count_in_a_norm(run):
    x = np.float32([2.0**33, *[2.0**24] * 31])
    assert_close(run(jnp.linalg.norm)(x), np.float32(math.hypot(*x)), 2e-7)
