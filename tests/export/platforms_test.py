"""Exports for several platforms."""

import numpy as np
import pytest
from _javelin import native

import jax
import jax.numpy as jnp
from jax import export, lax
from jax._src.compiled.programs import list_structure
from jax._src.xla import compiler
from tests.support import assert_close

X = np.float32([0.5, 1])


@jax.jit
def varied(x):
    return lax.platform_dependent(x, tpu=jnp.sin, cpu=jnp.cos, default=jnp.negative)


def test_one_module_chooses_by_its_first_argument():
    exported = export.export(varied, platforms=["tpu", "cuda", "cpu"])(X)
    assert_close(exported.call(X), np.cos(X))
    assert 'tensor<i32> {jax.global_constant = "_platform_index"}' in exported.mlir_module()
    executable = compiler.compile_module(exported.mlir_module(), "varied", jax.devices()[:1])
    inputs, outputs = [(0, False, None), (1, False, None)], [(jax.typeof(X), jax.typeof(X), None)]
    plan = native.Plan(
        executable,
        *([], inputs, outputs, [], list_structure(1)),
        may_run_long=False,
        calls_python=False,
        takes_much_memory=False,
    )
    for index, want in enumerate([np.sin(X), -X, np.cos(X)]):
        assert_close(plan.launch([jnp.int32(index), jnp.asarray(X)]), [want])


def test_a_symbolic_module_names_the_function_s_own_arguments():
    spec = jax.ShapeDtypeStruct(export.symbolic_shape("2*b"), "float32")
    text = export.export(varied, platforms=["tpu", "cpu"])(spec).mlir_module()
    assert "_platform_index" in text and "args[0].shape[0]" in text


def test_an_export_inside_another_must_be_for_all_its_platforms():
    inner = jax.jit(export.export(varied, platforms=["tpu", "cuda"])(X).call)
    outer = export.export(inner, platforms=["tpu"])(X)
    assert "stablehlo.sine" in outer.mlir_module() and "cosine" in outer.vjp().mlir_module()
    for use in [lambda: inner(X), lambda: export.export(inner, platforms=["tpu", "rocm"])(X)]:
        with pytest.raises(ValueError, match="exported for platforms"):
            use()
