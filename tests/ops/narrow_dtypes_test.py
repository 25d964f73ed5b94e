"""The dtypes that NumPy or XLA lacks. NumPy's casts, through ml_dtypes, are the oracle."""

import pickle

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.types import dtypes

NARROW = [d for d in dtypes.ALL if dtypes.working(d) != d and d.name[-2:] != "16"]
FLOATS = [d for d in NARROW if dtypes.kind(d) == "f"]


def every_value(dtype):
    if dtypes.kind(dtype) == "c":
        return np.complex64([1 + 2j, -0.5j, 3, 0.1 - 7j]).astype(dtype)
    return np.arange(2 ** dtypes.bits(dtype), dtype=np.uint8).view(dtype)


def assert_same(got, want):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert a.dtype == b.dtype
        np.testing.assert_array_equal(
            *[np.asarray(x).astype(dtypes.working(x.dtype)) for x in (a, b)]
        )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_casts_round_every_value_and_every_tie(dtype):
    values = every_value(dtype)
    wide = values.astype(np.float32)
    # Compiled code flushes the subnormals of float32.
    values, wide = (x[~((wide > 0) & (wide < 1e-37))] for x in (values, wide))
    ordered = np.unique(wide[np.isfinite(wide)])
    ties = ordered[:-1] / 2 + ordered[1:] / 2
    with np.errstate(over="ignore", invalid="ignore"):
        beyond = np.float32(
            [-1, 1e-30, np.inf, -np.inf, np.nan, *ordered[-1] * np.float32([1.02, 3])]
        )
        inputs = np.concatenate([wide, ties, ties * 1.001, ties * 0.999, beyond])
        want = wide, inputs.astype(dtype)

    def casts(narrow, wide):
        return lax.convert_element_type(narrow, "float32"), lax.convert_element_type(wide, dtype)

    assert_same(casts(values, inputs), want)
    assert_same(jax.jit(casts)(values, inputs), want)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_arithmetic_is_that_of_a_wider_dtype_rounded(dtype):
    x = every_value(dtype)[1::3][:20]
    y = x[::-1]

    def compute(x, y):
        results = [lax.add(x, y), lax.mul(x, y), lax.max(x, y), lax.reduce_min(x, [0])]
        return [*results, lax.select(lax.lt(x, y), x, y), lax.cummax(x), lax.sort(y), lax.dot(x, y)]

    wide = compute(*[z.astype(dtypes.working(dtype)) for z in (x, y)])
    want = [lax.convert_element_type(z, dtype) for z in wide]
    assert_same(compute(x, y), want)
    assert_same(jax.jit(compute)(x, y), want)
    assert_same(jax.jit(lambda: compute(x, y))(), want)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_it_is_an_ordinary_dtype(dtype):
    scalar_type = getattr(jnp, dtype.name)
    x = jnp.asarray(every_value(dtype)[:2])
    assert np.dtype(scalar_type) == np.dtype(dtype.name) == (x * 1).dtype == dtype
    assert jnp.issubdtype(scalar_type, jnp.number) and f"dtype={dtype})" in repr(x)
    assert_same(pickle.loads(pickle.dumps(x)), x)
    assert_same(lax.scan(lambda last, y: (y, last), x[0], x)[0], x[1])
    with pytest.raises(jax.dtypes.TypePromotionError):
        x + jnp.ones(2, dtypes.working(dtype))


def test_the_unsigned_format_with_three_mantissa_bits():
    dtype = np.dtype("float8_e5m3fnu")
    values = np.float32([0, -0.0, -1, 1e-9, 1.0625, 114688, 120000, np.inf, 2**-17, 1.5])
    assert values.astype(dtype).view(np.uint8).tolist() == [
        0,
        0,
        255,
        0,
        120,
        254,
        255,
        255,
        1,
        124,
    ]
    info = jnp.finfo(dtype)
    assert (info.max, info.min, info.eps, info.bits) == (114688, 0, 0.125, 8)
    assert (repr(dtype.type(1.3)), hash(dtype.type(2)), np.ones(1, dtype)[0] + 1) == ("1.25", 2, 2)
    with pytest.raises((TypeError, ValueError)):  # From 0.7 on, the type is that of ml_dtypes.
        dtype.type("one")


@pytest.mark.parametrize("dtype", [dtypes.complex32, dtypes.bcomplex32], ids=str)
def test_half_precision_complex_numbers_have_parts_and_gradients(dtype):
    def parts(z):
        slope = jax.grad(lambda z: lax.real(z * z))(z)
        return lax.real(z), lax.imag(z), lax.abs(z), lax.conj(z), slope

    z = jnp.asarray(3 + 4j, dtype)
    for results in (parts(z), jax.jit(parts)(z)):
        assert [x.item() for x in results] == [3, 4, 5, 3 - 4j, 6 + 8j]
        assert [x.dtype for x in results] == [dtypes.to_real(dtype)] * 3 + [dtype] * 2


@pytest.mark.parametrize(
    ("dtype", "want"),
    [
        ("uint4", [1, 2, 15, 10]),
        ("int4", [1, 2, -1, -6]),
        ("float4_e2m1fn", [0.5, 1, -6, -1]),
        ("int2", [1, 0, -2, 0, -1, -1, -2, -2]),
        ("uint1", [1, 0, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 0, 1, 0, 1]),
    ],
)
def test_bitcasts_take_the_lowest_bits_first(dtype, want):
    def there_and_back(word):
        parts = lax.bitcast_convert_type(word, dtype)
        return parts, lax.bitcast_convert_type(parts, "int16")

    word = np.uint16(0xAF21).view(np.int16)
    for parts, back in (there_and_back(word), jax.jit(there_and_back)(word)):
        assert (parts.tolist(), back) == (want, word)


def test_a_chain_of_casts_wraps_at_each_step():
    chain = jax.jit(lambda x: x.astype("int4").astype("uint4").astype("int32"))
    assert chain(np.int8([-8, -1, 23])).tolist() == [8, 15, 7]
    assert jax.jit(lambda: chain(np.int8(-1)))() == 15


def test_facts_about_dtypes():
    names = ["bool", "int1", "float6_e2m3fn", "complex64"]
    assert list(map(jax.dtypes.itemsize_bits, names)) == [8, 1, 6, 64]
    values = [1, jnp.bfloat16(1), np.ones(2, bool), jnp.complex64]
    assert list(map(jax.dtypes.scalar_type_of, values)) == [int, float, bool, complex]
    assert [lax.dtype(1), lax.dtype(np.ones(1))] == [np.int32, np.float32]
