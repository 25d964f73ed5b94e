"""DLPack and the buffer protocol."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp

DTYPES = ["bool", "int8", "uint16", "int32", "float16", "float32", "complex64"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_numpy_and_back(dtype, shape):
    values = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape).astype(dtype)
    x = jnp.from_dlpack(values)
    for back in (np.from_dlpack(x), np.asarray(memoryview(x))):
        assert_array_equal(back, values, strict=True)
        assert not back.flags.writeable


@pytest.mark.parametrize("make", [jnp.arange, jax.jit(jnp.arange, static_argnums=0)])
def test_nothing_is_copied(make):
    x = make(100)
    addresses = [np.from_dlpack(x).ctypes.data, np.frombuffer(x, np.int32).ctypes.data]
    assert {*addresses, jnp.from_dlpack(x).unsafe_buffer_pointer()} == {x.unsafe_buffer_pointer()}
    assert np.from_dlpack(x, copy=True).ctypes.data not in addresses


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2])
def test_dtypes_that_numpy_lacks(dtype):
    x = jnp.arange(4).astype(dtype)
    assert jax.dlpack.is_supported_dtype(dtype)
    assert_array_equal(jax.dlpack.from_dlpack(x), x, strict=True)
    with pytest.raises(BufferError, match="no format"):
        memoryview(x)


def test_packed_integers_reach_a_program_every_time():
    x, negate = np.arange(-3, 3).reshape(1, 2, 3).astype(jnp.int4), jax.jit(jnp.negative)
    for _ in range(200):
        assert negate(x).tolist() == (-x).tolist()


def test_a_producer_without_versions():
    class Old:
        def __dlpack__(self):
            return jnp.arange(3).__dlpack__()

    assert jnp.from_dlpack(Old()).tolist() == [0, 1, 2]


def test_only_a_dense_tensor_is_shared():
    values = np.arange(24, dtype=np.float32).reshape(4, 6)
    shared, copied = jnp.from_dlpack(values, copy=False), jnp.from_dlpack(values, copy=True)
    assert shared.unsafe_buffer_pointer() == values.ctypes.data != copied.unsafe_buffer_pointer()
    assert_array_equal(jax.jit(jnp.negative)(jnp.from_dlpack(values[1:])), -values[1:])
    for view in (values.T, values[::-1, 1::2], values.astype(np.float64)):
        assert_array_equal(jnp.from_dlpack(view), view)
        with pytest.raises(ValueError, match="needs a copy"):
            jnp.from_dlpack(view, copy=False)


def test_a_view_outlives_deletion_and_donation():
    x = jax.jit(jnp.ones, static_argnums=0)(1000)
    views = np.from_dlpack(x), memoryview(x)
    jax.jit(lambda x: x + 1, donate_argnums=0)(x).block_until_ready()
    del x
    gc.collect()
    assert [np.asarray(view).sum() for view in views] == [1000, 1000]


def test_what_cannot_cross_says_so():
    for x in (jax.random.key(0), jnp.zeros(2, jnp.int4)):
        assert not jax.dlpack.is_supported_dtype(x.dtype)
        with pytest.raises(BufferError, match="no type"):
            x.__dlpack__()
    with pytest.raises(TypeError, match="__dlpack__"):
        jnp.from_dlpack([1, 2])
