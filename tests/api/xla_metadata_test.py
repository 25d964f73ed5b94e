"""Metadata reaches the operations in StableHLO that it was set for."""

import re

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.options import config
from jax.experimental.compute_on import compute_on
from jax.experimental.xla_metadata import set_xla_metadata, xla_metadata_call
from tests.support import assert_close

sine = jax.jit(jnp.sin)


def marked(function):
    text = jax.jit(function).lower(1.0).as_text()
    return dict(re.findall(r'stablehlo\.(\w+)".*mhlo.frontend_attributes = \{(.*?)\}', text))


def test_a_block_marks_its_operations_and_their_derivatives():
    def f(x):
        with set_xla_metadata(a="outer", flag=True), set_xla_metadata(a="inner", n=1):
            y = sine(x)
        return jnp.abs(y)

    attributes = 'a = "inner", flag = "true", n = "1"'
    assert marked(f) == {"sine": attributes}
    assert marked(jax.grad(f))["cosine"] == attributes
    assert marked(sine) == {}


def test_a_block_around_lowering_counts():
    assert marked(sine) == {}
    with set_xla_metadata(a="b"):
        assert marked(sine) == {"sine": 'a = "b"'}


@pytest.mark.parametrize(
    "f",
    [
        lambda x: -set_xla_metadata({"y": jnp.sin(-x)}, k="v")["y"],
        lambda x: -xla_metadata_call(jnp.sin, k="v")(x),
        xla_metadata_call(k="v")(jnp.sin),
        set_xla_metadata(k="v")(jnp.sin),
    ],
)
def test_values_and_functions_can_be_marked(f):
    assert marked(f) == {"sine": 'k = "v"'}


@pytest.mark.parametrize("compiler", ["javelin", "xla"])
def test_any_text_compiles_and_changes_nothing(compiler):
    f = set_xla_metadata(**{'k"}/é': 'v"\\\n}'})(jnp.sin)
    with config.cpu_compiler(compiler):
        assert_close(jax.jit(f)(np.float32(1)), np.sin(np.float32(1)))


def test_an_operation_keeps_the_attributes_that_it_has_anyway():
    on_host = compute_on(compute_type="device_host", out_memory_spaces=jax.memory.Space.Device)
    traced = jax.jit(set_xla_metadata(a="b")(on_host(sine))).trace(1.0)
    text = traced.lower(lowering_platforms=["cuda"]).as_text()
    assert 'frontend_attributes = {a = "b", _xla_compute_type = "host"}' in text
