"""Memory that is shared: results outlive their operands, and constants are copied once."""

import copy
import gc
import weakref

import numpy as np
import pytest

import jax
import jax.flatten_util
import jax.numpy as jnp
from jax import lax
from jax.experimental import sparse
from tests.numpy.tables import CASES


def identity(x):
    return x


@jax.tree_util.register_pytree_node_class
class Box:
    def __init__(self, *items):
        self.items = items

    def tree_flatten(self):
        return self.items, None

    @classmethod
    def tree_unflatten(cls, _, items):
        return cls(*items)


with_jvp, with_vjp = jax.custom_jvp(identity), jax.custom_vjp(identity)
with_jvp.defjvps(lambda tangent, *_: tangent)
with_vjp.defvjp(lambda x: (x, None), lambda _, cotangent: (cotangent,))


def without_jit(x):
    with jax.disable_jit():
        return jax.jit(identity)(x)


NO_OPS = """
x.flatten(); x.ravel(); +x; x.reshape(x.shape); x.astype(x.dtype); jnp.float32(x); x[...]; x[:]
x[()]; x.copy(); copy.copy(x); x.real; x.conj(); x.squeeze(); x.T; x.transpose(); x.flat; x.view()
x.swapaxes(0, 0); x.clip(); x ** 1; x.at[...].get(); x.at[...].set(x); x.sum(()); x.repeat(1)
x.to_device(x.device); jnp.array(x); jnp.roll(x, 0); jnp.concatenate([x]); jnp.split(x, 1)[0]
jnp.broadcast_arrays(x, x)[1]; jnp.atleast_1d(x); jnp.pad(x, 0); jnp.tile(x, 1); jnp.diff(x, 0)
jnp.einsum("i->i", x); jnp.meshgrid(x)[0]; jnp.vectorize(identity)(x); jnp.from_dlpack(x)
jnp.add.reduce(x, ()); jnp.fft.fftn(x, axes=()).real; jax.nn.identity(x); jax.device_put(x)
jax.device_put(x, may_alias=False); lax.stop_gradient({1: x})[1]; lax.optimization_barrier(x)
lax.convert_element_type(x, x.dtype); lax.broadcast(x, ()); lax.slice(x, [0], x.shape)
lax.rev(x, []); lax.integer_pow(x, 1); lax.cond(True, identity, identity, x); without_jit(x)
lax.fori_loop(0, 0, lambda i, y: y, x); lax.scan(lambda y, _: (y, None), x, length=0)[0]
lax.while_loop(lambda y: False, identity, x); jax.jit(identity)(x); jax.vmap(identity)(x)
jax.vmap(identity)(Box(x)).items[0]; jax.vmap(lambda _: x, out_axes=None)(x)
jax.jvp(identity, [x], [x])[1]; jax.vjp(identity, x)[0]; jax.vjp(identity, x)[1](x)[0]
jax.grad(lambda y: (y.sum(), x), has_aux=True)(x)[1]; jax.checkpoint(identity)(x)
with_jvp(x); with_vjp(x); jax.linearize(identity, x)[1](x)
jax.flatten_util.ravel_pytree(x)[0]; jax.flatten_util.ravel_pytree(x)[1](x); jax.new_ref(x)[...]
jax.pure_callback(identity, x, x); jax.ad_checkpoint.checkpoint_name(x, "x")
jax.image.resize(x, x.shape, "nearest"); jax.linear_transpose(identity, x)(x)[0]
"""


def fresh(size=5000):
    """A program's result, whose memory donation really does overwrite."""
    return jax.jit(lambda: jnp.arange(size, dtype=float))()


overwrite = jax.jit(lambda x: x * 0 - 1, donate_argnums=0)


@pytest.mark.parametrize("code", [x for line in NO_OPS.splitlines() for x in line.split("; ") if x])
def test_a_result_survives_the_donation_of_its_operand(code):
    x = fresh()
    result = eval(code, globals() | {"x": x, "copy": copy, "lax": lax})
    overwrite(x).block_until_ready()
    assert x.is_deleted()
    np.testing.assert_array_equal(result, np.arange(5000))


def assert_survives(function, operands, name):
    operands = list(map(jnp.array, operands))
    results = [x for x in jax.tree.leaves(function(operands)) if isinstance(x, jax.Array)]
    assert len({id(x) for x in results + operands}) == len(results + operands), name


def test_no_function_of_the_tables_returns_an_operand_or_one_array_twice():
    for case in CASES:
        if case.name != "asarray":
            for dtype in case.dtypes:
                assert_survives(
                    lambda xs, case=case: case.call(jnp, xs), case.operands(dtype), case
                )


def test_two_gradients_that_are_equal_are_two_arrays():
    first, second = jax.grad(lambda a, b: (a + b).sum(), (0, 1))(fresh(), fresh())
    overwrite(first)
    assert (second == 1).all()


def test_a_pullback_survives_the_donation_of_its_primal():
    x = fresh()
    pullback = jax.vjp(lambda y: y * y, x)[1]
    overwrite(x)
    np.testing.assert_array_equal(pullback(jnp.ones(5000))[0], 2 * np.arange(5000))


def test_a_sparse_result_survives_the_deletion_of_its_operand():
    matrix = sparse.BCOO.fromdense(jnp.eye(3))
    doubled = matrix * 2
    matrix.indices.delete()
    np.testing.assert_array_equal(doubled.todense(), 2 * np.eye(3))


def test_functions_that_promise_their_operand_return_it():
    x = jnp.ones(3)
    tree = {"x": x}
    assert jnp.asarray(x) is jnp.array(x, copy=False) is x.astype(x.dtype, copy=False) is x
    assert jax.block_until_ready(x) is x.block_until_ready() is x
    assert jax.tree.map(identity, tree)["x"] is jax.tree.leaves(tree)[0] is x
    assert jax.block_until_ready(tree) is jax.named_call(identity)(tree) is tree


def test_a_second_array_is_no_copy():
    x = fresh()
    assert (+x).unsafe_buffer_pointer() == x.flatten().unsafe_buffer_pointer()
    assert (+x).unsafe_buffer_pointer() == x.unsafe_buffer_pointer()


@pytest.mark.parametrize("view", [np.asarray, np.from_dlpack, memoryview, lambda x: x[None][0]])
def test_a_view_keeps_its_values_when_the_array_is_donated(view):
    x = fresh()
    seen = view(x)
    overwrite(x).block_until_ready()
    np.testing.assert_array_equal(seen, np.arange(5000))


@pytest.mark.parametrize("donated", [0, 1, (0, 1)])
def test_an_array_may_be_donated_and_passed_again(donated):
    x = fresh()
    results = jax.jit(lambda a, b: (a[::-1] + b, b[::-1] - a), donate_argnums=donated)(x, x)
    np.testing.assert_array_equal(results, [np.full(5000, 4999), 4999 - 2 * np.arange(5000)])


def test_an_array_may_be_donated_and_closed_over():
    x = fresh()
    add_reversed = jax.jit(lambda y: y + x[::-1], donate_argnums=0)
    assert (add_reversed(x) == 4999).all()
    assert (add_reversed(fresh()) == 4999).all()


def copies_in(function, *args):
    """The addresses of the large constants of a function."""
    constants = jax.make_jaxpr(function)(*args).consts
    return [x.unsafe_buffer_pointer() for x in constants if x.size >= 1000]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "bool"])
def test_a_numpy_constant_is_copied_once(dtype):
    table = np.ones(1000, dtype)

    def use(x):
        return (x * table).sum() + jnp.sum(table) + jnp.asarray(table)[0] + jnp.array(table)[1]

    def uses(x):
        total = use(x) + jax.jit(use)(x) + jax.grad(use)(x) + jax.checkpoint(use)(x)
        total += jax.jit(lambda t: t.sum())(table) + jax.vmap(use)(x[None])[0]
        total += lax.cond(x > 0, use, lambda y: -use(y), x)
        return lax.fori_loop(0, 2, lambda _, y: y + use(x), total)

    assert len(copies_in(uses, 1.0)) == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda x, table: x * table.T,
        lambda x, table: x * table[1:],
        lambda x, table: x * jnp.asarray(table, "bfloat16"),
        lambda x, table: x[None][table],
    ],
)
def test_views_casts_and_indices_are_copied_once(use):
    table = np.zeros((100, 20), np.int64)
    assert len(copies_in(lambda x: [use(x, table) for _ in range(3)], 1.0)) == 1


def test_traces_of_several_shapes_and_eager_gradients_share_a_copy():
    table = np.ones(1000, np.float32)

    def scaled(x):
        return x.sum() * table

    assert copies_in(scaled, np.ones(1)) == copies_in(scaled, np.ones(2))
    residuals = jax.tree.leaves(jax.vjp(lambda x: x * table + (2 * x) * table, 1.0)[1])
    assert len({x.unsafe_buffer_pointer() for x in residuals if x.size == 1000}) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_each_use_of_a_numpy_constant_sees_what_it_held_then(dtype):
    rng = np.random.default_rng(0)
    table, seen = np.zeros((300, 300), dtype)[::-1].T, []

    @jax.jit
    def read(x):
        results = []
        for step in range(12):
            if step % 3:
                table[tuple(rng.integers(300, size=2))] = step
            seen.append(table.copy())
            results.append(x + table)
        return results

    read(0)
    table[:] = -1
    np.testing.assert_array_equal(read(0), seen)


def test_a_change_of_the_sign_of_zero_or_of_the_high_half_is_seen():
    zeros, counts = np.zeros(1000, np.float32), np.zeros(1000, np.int64)

    def uses(x):
        before = x / zeros + counts
        zeros[-1] = -0.0
        return before[-1], (x / zeros)[-1]

    def overflows(x):
        x = x + counts
        counts[-1] = 2**32
        return x + counts

    assert jax.jit(uses)(1.0) == (np.inf, -np.inf)
    with pytest.raises(OverflowError):
        jax.jit(overflows)(1)


def test_a_tangent_of_integers_may_be_used_twice():
    tangent = np.zeros(1000, jax.dtypes.float0)
    assert len(copies_in(lambda: (jnp.asarray(tangent), jnp.asarray(tangent)))) == 1


def test_neither_a_numpy_constant_nor_its_copy_outlives_its_use():
    def count():
        gc.collect()
        return sum(x.shape == (1237,) for x in jax.live_arrays())

    table = np.ones(1237)
    jax.make_jaxpr(lambda x, table=table: x * table)(1.0)
    assert count() == 0
    reference = weakref.ref(table)
    del table
    assert reference() is None
