"""What only a real GPU can show. `plugins_test.py` covers the rest with a stand-in."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.support import run_python

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")


def test_it_starts_silently_and_counts_its_memory():
    code = """
        import jax
        x = (jax.numpy.ones(1 << 20) + 1).block_until_ready()
        stats = x.device.memory_stats()
        print(x.nbytes <= stats["bytes_in_use"] < stats["bytes_limit"] / 4)
    """
    assert run_python(code) == "True"


def test_running_out_of_memory_gives_the_size():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED.*\d"):
        jax.jit(lambda x: jnp.full((1 << 20, 1 << 20), x))(1.0).block_until_ready()


def test_dlpack_shares_and_copies():
    x = jnp.arange(6.0).reshape(2, 3) + 1
    for copy in (False, True):
        y = jnp.from_dlpack(x, copy=copy)
        assert y.device == x.device
        np.testing.assert_array_equal(y + 1, np.asarray(x) + 1)


def test_a_callback_sees_rows_in_order():
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    call = jax.jit(lambda x: jax.pure_callback(lambda y: np.cumsum(y, 1), x.T, x.T).T)
    np.testing.assert_array_equal(call(values), np.cumsum(values, 0))
