"""Corners in which programs rely on what JAX does."""

import copy
import dataclasses
import functools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.sparse import linalg as krylov
from tests.support import each_engine


def test_a_carry_that_scan_passes_on_is_shared_under_a_batched_cond():
    def keep(x):
        return lax.scan(lambda carry, _: (carry, None), x, length=2)[0]

    assert jax.vmap(lambda p: lax.cond(p, keep, keep, 8.0), out_axes=None)(jnp.arange(2) > 0) == 8


def test_the_tangent_of_a_linear_custom_vmap_function_stays_shared():
    triple = jax.custom_batching.custom_vmap(lambda x: 3.0 * x)
    triple.def_vmap(lambda size, flags, x: (3.0 * x, flags[0]))
    values, slope = jax.vmap(lambda x: jax.jvp(triple, (x,), (1.0,)), out_axes=(0, None))(
        jnp.ones(2)
    )
    assert values.tolist() == [3, 3] and slope == 3


def test_stacked_decorators_take_each_other_s_rules():
    f = jax.custom_vjp(jax.custom_batching.custom_vmap(lambda x: x))
    f.def_vmap(lambda size, flags, x: (x + 1, True))
    f.defvjp(lambda x: (x, None), lambda _, cotangent: (5 * cotangent,))
    assert jax.vmap(f)(jnp.zeros(2)).tolist() == [1, 1] and jax.grad(f)(0.0) == 5
    assert not hasattr(f, "defjvp")


def test_checkpoint_traces_once_for_each_static_value():
    seen = []
    f = jax.checkpoint(lambda k, x: seen.append(k) or x * len(k), static_argnums=0)
    assert [f(k, 1.0) for k in ["ab", "ab", "c", [0], [0]]] == [2, 2, 1, 1, 1]
    assert seen == ["ab", "c", [0], [0]]


def test_piecewise_traces_a_function_once():
    seen, x = [], jnp.arange(3.0)

    def negate(point):
        seen.append(point.aval)
        return -point

    for _ in range(3):
        assert jnp.piecewise(x, [x > 1], [negate, 1.0]).tolist() == [1, 1, -2]
    assert len(seen) == 1


def test_convolutions_can_be_exact():
    big = jnp.array([2**24 + 1, 1], "int32")
    assert jnp.convolve(big, big[1:], preferred_element_type="int32").tolist() == big.tolist()
    small = jnp.array([100, 100], "int8")
    assert jnp.correlate(small, small, preferred_element_type="int32").tolist() == [20000]


@each_engine
def test_limits_at_infinity(run):
    points = np.complex64([complex(np.inf, 0), complex(-np.inf, 1)])
    assert run(jnp.sinc)(points).tolist() == [0, 0]
    assert np.isnan(run(jax.scipy.special.sici)(-np.inf)[1])


def test_vectorize_without_a_signature_takes_any_results():
    assert jnp.vectorize(lambda t: t * jnp.arange(4))(jnp.ones(2)).shape == (2, 4)


def test_a_number_fills_every_word_of_a_key():
    keys = jax.random.split(jax.random.key(0))
    for filled in [jnp.full, lax.full]:
        assert jax.random.key_data(filled((1,), 7, keys.dtype)).tolist() == [[7, 7]]
    for filled_like in [jnp.full_like, lax.full_like]:
        assert (filled_like(keys, keys[1]) == keys[1]).all()


def test_padding_is_made_of_python_integers():
    assert repr(lax.padtype_to_pads(*np.array([[9], [4], [1]]), "SAME")) == "[(1, 2)]"


def test_strict_modes_allow_what_loses_nothing():
    with jax.allow_f16_reductions(False), jax.numpy_rank_promotion("raise"):
        assert lax.reduce_sum(jnp.ones((4, 1), "float16"), (1,)).shape == (4,)
        assert jnp.where(jnp.array([True, False]), jnp.ones((3, 2)), 0).shape == (3, 2)


@pytest.mark.parametrize("solver", [krylov.cg, krylov.gmres, krylov.bicgstab])
def test_iterative_solvers_keep_a_weak_type(solver):
    assert solver(lambda x: 2 * x, 6.0)[0].weak_type
    assert not solver(lambda x: 2 * x, np.float32(6))[0].weak_type


def test_a_partial_shows_the_function_that_it_was_given():
    inner = functools.partial(max, 3)
    outer = jax.tree_util.Partial(inner, 4)
    assert outer.func is inner and jax.tree.map(lambda x: x - 2, outer)() == 3


@pytest.mark.parametrize("name", ["tobytes", "devices", "delete", "unsafe_buffer_pointer"])
def test_a_tracer_has_no_contents(name):
    with pytest.raises(jax.errors.ConcretizationTypeError, match=name):
        jax.jit(lambda x: getattr(x, name)())(1.0)


def register_with_a_field_outside_init(**options):
    fields = ["a", ("b", int, dataclasses.field(default=0, init=False))]
    return jax.tree_util.register_dataclass(dataclasses.make_dataclass("Kind", fields), **options)


def test_a_field_outside_init_can_be_dropped():
    assert jax.tree.leaves(register_with_a_field_outside_init(drop_fields=["b"])(1)) == [1]


def convolve_other_ranks():
    numbers = lax.ConvDimensionNumbers(*[(0, 1, 2)] * 3)
    x, kernel = jnp.ones((1, 1, 4)), jnp.ones((1, 1, 2, 2))
    lax.conv_general_dilated(x, kernel, (1,), "VALID", dimension_numbers=numbers)


MISTAKES = [
    (ValueError, "scalar padding", lambda: lax.pad(jnp.ones(2), jnp.ones(3), [(1, 1, 0)])),
    (ValueError, "one rank", convolve_other_ranks),
    (TypeError, "same length", lambda: jnp.tensordot(jnp.eye(3), jnp.ones(3), ([0], [0, 1]))),
    (TypeError, "needs a function", lambda: lax.scan("text", 0, 1)),
    (ValueError, "positional-only", lambda: jax.jit(lambda a, /, **_: a, static_argnames="a")),
    (TypeError, "must be an int", lambda: jax.vmap(jnp.sin, (jnp.zeros(3),))(jnp.ones(3))),
    (ValueError, "init=False", register_with_a_field_outside_init),
]


@pytest.mark.parametrize(("error", "words", "mistake"), MISTAKES)
def test_exception_types(error, words, mistake):
    with pytest.raises(error, match=words):
        mistake()


def test_a_copy_that_is_asked_for_has_memory_of_its_own():
    x = jnp.arange(4.0)
    for y in [copy.copy(x), copy.deepcopy(x), jax.device_put(x, may_alias=False)]:
        assert y.unsafe_buffer_pointer() != x.unsafe_buffer_pointer() and (y == x).all()


def test_device_put_returns_its_argument_only_if_it_may():
    x = jax.device_put(np.ones(3), jax.devices()[0])
    assert jax.device_put(x, may_alias=True) is jax.device_put(x, x.device, may_alias=True) is x
    assert jax.device_put(x) is not x and jax.device_put(x, x.device) is not x
    with pytest.raises(ValueError, match="may_alias"):
        jax.device_put(x, may_alias=True, donate=True)


def test_a_back_end_lists_what_is_alive():
    client, x = jax.devices()[0].client, jnp.ones(3)
    compiled = jax.jit(jnp.cumprod).lower(x).compile()
    assert compiled.runtime_executable() in client.live_executables()
    assert any(y is x for y in client.live_arrays())
