"""The convolutions that are rewritten off the CPU, compiled in that form wherever the test runs."""

import random

import numpy as np
import pytest

import jax
from jax import lax
from jax._src.ops import gpu_convolutions
from tests.support import assert_close, random_array, random_window


def operands_and_parameters(rank, dtype, preferred, groups):
    rng = random.Random(f"{rank} {dtype} {groups}")
    extents = [rng.randint(3, 5) for _ in range(rank)]
    sizes, *steps = random_window(rng, extents) or [()] * 5
    layouts = [rng.sample(range(rank + 2), rank + 2) for _ in range(3)]
    shapes = (4, 6, *extents), (2 * max(groups), 6 // groups[0], *sizes)
    operands = [
        random_array(shape, dtype).transpose(np.argsort(layout))
        for shape, layout in zip(shapes, layouts, strict=False)
    ]
    if "int" in dtype:  # Sums wrap around, and floats could not hold them.
        operands[0] = operands[0] * np.array(np.iinfo(dtype).max // 7, dtype)
    if dtype == "bool":  # Or every result would be true.
        operands[0] = operands[0] & np.roll(operands[0], 1) & np.roll(operands[0], 2)

    def convolve(*xs):
        numbers = lax.ConvDimensionNumbers(*layouts)
        return lax.conv_general_dilated(*xs, *steps, numbers, *groups, None, preferred)

    return operands, jax.make_jaxpr(convolve)(*operands).eqns[-1].rule_params


@pytest.mark.parametrize("groups", [(1, 1), (3, 1), (1, 2)], ids=str)
@pytest.mark.parametrize(
    ("rank", "dtype", "preferred"),
    [
        (1, "int32", None),
        (2, "uint8", None),
        (2, "int8", "int32"),
        (3, "int64", None),
        (1, "bool", None),
        (1, "bool", "int32"),
        (2, "complex64", None),
        (1, "float32", "complex64"),
        (4, "float32", None),
        (0, "complex128", None),
    ],
)
def test_the_rewrite_gives_the_same(rank, dtype, preferred, groups, x64):
    operands, params = operands_and_parameters(rank, dtype, preferred, groups)
    assert gpu_convolutions.applies(*map(jax.typeof, operands), **params)
    got = jax.jit(lambda *xs: gpu_convolutions.rewritten(*xs, **params))(*operands)
    assert_close(got, lax.conv_general_dilated_p.eager(*operands, **params))


@pytest.mark.parametrize(
    ("platform", "dtype", "count"),
    [
        ("cuda", "int32", 0),
        ("rocm", "complex64", 4),
        ("cuda", "float32", 1),
        ("cpu", "complex64", 1),
    ],
)
def test_where_it_is_used(platform, dtype, count):
    x = np.ones((1, 2, 40), dtype)
    traced = jax.jit(lambda x: lax.conv(x, x, [1], "SAME")).trace(x)
    text = traced.lower(lowering_platforms=[platform]).as_text()
    assert text.count("stablehlo.convolution") == count
