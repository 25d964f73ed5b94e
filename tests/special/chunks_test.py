"""On large arrays, the special functions that iterate run on one chunk at a time."""

import numpy as np
import pytest

import jax
from jax._src.graph import chunks
from jax.scipy import special
from tests.support import random_array


@pytest.mark.parametrize("shape", [(4096,), (67, 71), (3, 1, 2049)])
@pytest.mark.parametrize(
    "function",
    [
        special.gammainc,
        lambda a, x: special.polygamma(2, x),
        lambda a, x: jax.grad(lambda a: special.gammaincc(a, x).sum())(a),
    ],
)
def test_chunks_change_no_bit(function, shape, monkeypatch):
    a, x = random_array(shape[-1:], low=0.1, high=30), random_array(shape, low=0.1, high=30)
    a = np.broadcast_to(a, shape)
    got = jax.jit(function)(a, x)
    monkeypatch.setattr(chunks, "_FEWEST_CHUNKS", 1 << 20)
    jax.clear_caches()
    np.testing.assert_array_equal(got, jax.jit(function)(a, x))


def test_only_a_function_that_iterates_is_cut():
    x = random_array((5000,), low=0.1)
    texts = [jax.jit(f).lower(x).as_text() for f in (special.i0e, lambda x: special.zeta(2.5, x))]
    assert ["tensor<512x" in text for text in texts] == [False, jax.default_backend() == "cpu"]
