"""Functions that say themselves how they are partitioned, and collectives made of others."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax import NamedSharding, P, lax
from jax._src.host import cpu_kernels
from jax.experimental.custom_partitioning import (
    BATCHING,
    ArrayMapping,
    CompoundFactor,
    SdyShardingRule,
    custom_partitioning,
)
from jax.sharding import AxisType
from tests.parallel.support import counting, mesh_of, put

X, W = counting(8, 4), counting(4, 4) % 3


def scaled_product(seen, **rules):
    def partition(scale, mesh, arg_shapes, result_shape):
        shardings = tuple(x.sharding for x in arg_shapes)
        seen.append([x.spec for x in (*shardings, result_shape.sharding)])
        summed = shardings[0].spec[1] or ()
        return mesh, lambda x, w: scale * lax.psum(x @ w, summed), result_shape.sharding, shardings

    f = custom_partitioning(lambda x, scale, w: scale * x @ w, static_argnums=1)
    f.def_partition(partition, **rules)
    return f


RULES = {
    "text": "i j, j k -> i k",
    "function": lambda scale, mesh, operands, results: (
        "... j, j k -> ... k",
        {"reduction_factors": ("j",)},
    ),
    "object": SdyShardingRule(
        (ArrayMapping(BATCHING, "j"), ArrayMapping("j", CompoundFactor("k", "l"))),
        (ArrayMapping(BATCHING, CompoundFactor("k", "l")),),
        k=2,
        l=2,
    ),
}


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=repr)
@pytest.mark.parametrize("rule", RULES)
def test_a_sharding_rule_passes_cuts_between_operands_and_results(rule, kind):
    f = scaled_product(seen := [], sharding_rule=RULES[rule])
    result = jax.jit(lambda x: f(-x.T, 2, w=W))(put(X.T, mesh_of(kind, x=2, y=2), "y", "x"))
    assert seen == [[P("x", "y"), P("y", None), P("x", None)]]
    assert_array_equal(result, -2 * X @ W)


def test_shardings_are_inferred_inside_a_loop_and_eagerly():
    f = scaled_product(
        seen := [], infer_sharding_from_operands=lambda _, mesh, xs, y: xs[0].sharding
    )
    x = put(X, mesh_of(x=4), "x")
    assert_array_equal(
        jax.jit(lambda x: lax.fori_loop(0, 2, lambda _, x: f(x, 1, W), x))(x), X @ W @ W
    )
    assert_array_equal(f(x, 3, W), 3 * X @ W)
    assert seen == [[P("x", None), P(None, None), P("x", None)]] * 2


def test_one_device_and_transformations_use_the_function_itself():
    f = scaled_product(seen := [], sharding_rule=RULES["text"])
    assert_array_equal(jax.jit(f, static_argnums=1)(X, 2, W), 2 * X @ W)
    gradient = jax.vmap(jax.grad(lambda x: f(x, 2, W).sum()))(put(X[None], mesh_of(x=2), None, "x"))
    assert (gradient[0, 0].tolist(), seen) == ((2 * W.sum(1)).tolist(), [])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("i j, j k", "'->'"),
        ("i (j), j k -> i k", "at least two"),
        ("(i l) j, j k -> i k", "sizes"),
        ("i ... j, j k -> i k", "only come first"),
        ("i (j k, j -> i", "name"),
        ("i j -> i", "1 operands"),
        ("i j, j -> i k", "rank 1"),
    ],
)
def test_faulty_rules_are_refused(rule, message):
    with pytest.raises(ValueError, match=message):
        scaled_product([], sharding_rule=rule)(put(X, mesh_of(x=2), "x"), 1, W)


def test_parts_of_the_wrong_shape_are_refused():
    f, mesh = custom_partitioning(jnp.negative), mesh_of(x=2)
    f.def_partition(
        lambda *_: (mesh, jnp.negative, NamedSharding(mesh, P()), NamedSharding(mesh, P("x")))
    )
    with pytest.raises(ValueError, match="make up"):
        f(put(X, mesh, "x"))


@pytest.mark.parametrize("seed", range(3))
def test_ragged_all_to_all_writes_each_run_where_its_sender_says(seed):
    rng, devices, runs = np.random.default_rng(seed), 4, 2
    sizes = rng.integers(0, 3, (devices, devices, runs))  # By sender, receiver and run.
    sources, received = rng.integers(0, 4, sizes.shape), sizes.swapaxes(0, 1)
    ends = (received + 1).reshape(devices, -1).cumsum(1).reshape(sizes.shape)
    starts = (ends - received).swapaxes(0, 1)
    x, expected = counting(devices, 6, 2), np.full((devices, 24, 2), -1, "f4")
    for (i, j, k), size in np.ndenumerate(sizes):
        expected[j, starts[i, j, k] :][:size] = x[i, sources[i, j, k] :][:size]

    def exchange(x, *vectors):
        return lax.ragged_all_to_all(x, jnp.full((24, 2), -1.0), *vectors, axis_name="i")

    vectors = [v.reshape(devices, -1) for v in (sources, sizes, starts, received)]
    for mapper in (jax.pmap, jax.vmap):
        assert_array_equal(mapper(exchange, axis_name="i")(x, *vectors), expected)


def test_a_scattered_sum_may_be_started_before_it_is_needed():
    f = jax.pmap(lambda x: lax.psum_scatter_start(x, "i").done(), "i")
    assert f(counting(2, 2)).tolist() == [2, 4]


@pytest.mark.parametrize("is_partitionable", [False, True])
def test_a_batch_partitionable_handler_gets_its_share_of_the_batch(is_partitionable):
    name = f"sort_{is_partitionable}"
    jax.ffi.register_ffi_target(name, cpu_kernels.custom_calls()["javelin_sort"])
    if is_partitionable:
        jax.ffi.register_ffi_target_as_batch_partitionable(name)

    def sort(row):
        call = jax.ffi.ffi_call(name, row, vmap_method="broadcast_all")
        return call(row, kernel="sort", options=np.array([1]))

    f, x = jax.jit(jax.vmap(sort)), put(-X, mesh_of(x=2, y=2), "x", "y")
    assert_array_equal(f(x), -X[:, ::-1])
    assert ("tensor<4x4xf32>" in f.lower(x).as_text()) == is_partitionable
