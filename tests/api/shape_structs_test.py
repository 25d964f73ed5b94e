"""`ShapeDtypeStruct`, and the stages that take it in place of arrays."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp

VECTOR = jax.ShapeDtypeStruct((5,), "float32")


@pytest.mark.parametrize(
    "use",
    [jax.jit(jnp.cumsum), jnp.cumsum, jax.lax.sin, jnp.asarray, jax.vmap(jnp.sin), lambda x: x],
)
def test_a_struct_can_be_traced_but_not_computed_with(use):
    def closure():
        return jnp.asarray(use(VECTOR))

    assert jax.eval_shape(closure) == VECTOR
    for run in [closure, jax.jit(closure)]:
        with pytest.raises(TypeError, match="has no value"):
            run()


def test_a_struct_can_describe_what_no_array_holds():
    names = jax.ShapeDtypeStruct((2,), object)
    assert names.dtype == object
    with pytest.raises(TypeError, match="not a valid JAX array type"):
        jax.eval_shape(jnp.sin, names)


@pytest.mark.parametrize("arguments", [((4, None), "int32"), ((4,), None)])
def test_none_is_refused(arguments):
    with pytest.raises(ValueError, match="None"):
        jax.ShapeDtypeStruct(*arguments)


def test_only_a_committed_array_gives_its_sharding():
    committed = jax.device_put(np.ones(2), jax.devices()[0])
    assert jax.ShapeDtypeStruct.like(committed).sharding == committed.sharding
    assert jax.ShapeDtypeStruct.like(jnp.ones(2)).sharding is None


def test_a_struct_can_stand_for_a_ref():
    def double(cell):
        cell[...] *= 2

    cell = jax.new_ref(jnp.ones(5))
    jax.jit(double).lower(VECTOR.update(is_ref=True)).compile()(cell)
    assert cell[0] == 2


def test_a_traced_function_can_be_called_and_transformed():
    traced = jax.jit(lambda x, n: {"y": x**n}, static_argnums=1).trace(np.float32(0), 3)
    assert traced(2.0) == {"y": 8} and jax.grad(lambda x: traced(x)["y"])(2.0) == 12
    with pytest.raises(TypeError, match="traced for other argument types"):
        traced(jnp.ones(2))


def test_compiling_for_given_devices():
    lowered = jax.jit(jnp.negative).lower(1.0)
    assert lowered.compile(device_assignment=jax.devices()[:1])(1.0) == -1
    with pytest.raises(ValueError, match="device_assignment"):
        lowered.compile(device_assignment=jax.devices()[:1] * 2)


def test_levels_of_effort_are_compiler_options():
    options = {"memory_fitting_level": "O1", "optimization_level": jax.CompilerEffortLevel.O1}
    assert jax.jit(jnp.square, compiler_options=options)(3.0) == 9
    with pytest.raises(ValueError, match="O9"):
        jax.jit(jnp.square, compiler_options={"memory_fitting_level": "O9"})
