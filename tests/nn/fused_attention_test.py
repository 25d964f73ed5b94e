"""`implementation="cudnn"` against the plain attention. Only a GPU has cuDNN behind it."""

import functools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.support import assert_close, random_array

MASK = (np.arange(7)[:, None] + np.arange(9)) % 3 != 1


def operands(dtype, bias, lead=()):
    shapes = [(2, 7, 4, 5), (2, 9, 2, 5), (2, 9, 2, 5), bias]
    return [random_array(lead + shape, dtype, i, -1, 1) for i, shape in enumerate(shapes) if shape]


def both_ways(implementation, options, *arguments):
    attend = functools.partial(
        jax.nn.dot_product_attention, implementation=implementation, **options
    )
    result, pull = jax.vjp(attend, *arguments)
    return attend(*arguments), pull(jax.tree.map(jnp.cos, result))


@pytest.mark.parametrize(
    ("dtype", "bias", "options"),
    [
        ("bfloat16", None, {"return_residual": True}),
        ("float16", None, {"is_causal": True, "scale": 0.7}),
        ("float16", (4, 1, 9), {"mask": MASK, "scale": jnp.float32(0.7)}),
        ("float16", (2, 1, 7, 9), {"local_window_size": (2, 0)}),
        ("float16", None, {"local_window_size": (1, 3)}),
        ("float16", None, {"local_window_size": 20, "is_causal": True}),
        ("float16", None, {"query_seq_lengths": np.array([3, 70])}),
        ("float16", (9,), {"key_value_seq_lengths": np.array([8, 2]), "is_causal": True}),
    ],
)
def test_values_and_gradients(dtype, bias, options):
    arguments = operands(dtype, bias)
    fused, plain = (jax.jit(functools.partial(both_ways, x, options)) for x in ("cudnn", "xla"))
    assert_close(fused(*arguments), plain(*arguments), 0.05 if dtype == "bfloat16" else 0.01)


def test_mapped_with_a_shared_key_and_bias():
    query, key, value, bias = operands("float16", (1, 4, 7, 9), (3,))
    fused, plain = (
        jax.vmap(functools.partial(both_ways, x, {}), (0, None, 0, None)) for x in ("cudnn", "xla")
    )
    arguments = query, key[0], value, bias[0]
    assert_close(jax.jit(fused)(*arguments), jax.jit(plain)(*arguments), 0.01)


def test_float32_is_refused():
    with pytest.raises(NotImplementedError, match="takes float16 or bfloat16, got float32"):
        jax.nn.dot_product_attention(*operands("float32", None), implementation="cudnn")
