"""A GPU gets half-precision factors as they are, since its matrix units are quickest on those."""

import re

import pytest

import jax
from jax import lax
from jax._src.ops import products
from tests.support import assert_close, random_array

FUNCTIONS = {
    "dot_general": lambda x: lax.batch_matmul(x, x.mT),
    "convolution": lambda x: lax.conv(x, x[..., :2], [1], "SAME"),
}

pytestmark = [
    pytest.mark.parametrize("name", FUNCTIONS),
    pytest.mark.parametrize("dtype", ["float16", "bfloat16"]),
]


def test_only_a_gpu_gets_narrow_factors(name, dtype):
    def element_types(platform):
        traced = jax.jit(FUNCTIONS[name]).trace(jax.ShapeDtypeStruct((2, 3, 4), dtype))
        lines = traced.lower(lowering_platforms=[platform]).as_text().splitlines()
        (line,) = [line for line in lines if f"stablehlo.{name}" in line]
        return re.findall(r"x(b?f\d+)>", line)

    half = dtype.replace("loat", "")
    assert element_types("cuda") == [half] * 3
    assert element_types("cpu") == ["f32"] * 3


def test_that_form_gives_the_same(name, dtype, monkeypatch):
    x = random_array((2, 3, 4), dtype)
    monkeypatch.setattr(products, "GPUS", ("cpu", "cuda", "rocm"))
    assert_close(jax.jit(lambda x: FUNCTIONS[name](x))(x), FUNCTIONS[name](x))
