"""`pallas_call`, against the loop over the grid that defines it."""

import functools
import importlib
import itertools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from tests.pallas.kernels import copy, like, matmul
from tests.support import (
    assert_close,
    check_derivatives,
    compilations,
    each_seed,
    looped,
    random_array,
)

NAN = np.nan
X = np.arange(6, dtype="float32")
PAIR = pl.BlockSpec((2,), lambda i: i)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.disable_jit()])
def test_product_with_scratch_and_partial_blocks(wrap):
    x, y = random_array((10, 8)), random_array((8, 7), seed=1)
    assert_close(wrap(matmul)(x, y), np.tanh(x @ y))


@pytest.mark.parametrize("in_axes", [(0, 0), (1, None), (None, 2)])
def test_vmap(in_axes):
    x, y = (
        random_array(shape if axis is None else (*shape[:axis], 3, *shape[axis:]))
        for shape, axis in zip([(6, 8), (8, 5)], in_axes, strict=True)
    )
    want = looped(lambda x, y: jnp.tanh(x @ y), in_axes)(x, y)
    assert_close(jax.vmap(matmul, in_axes)(x, y), want)


def test_forward_derivatives(x64):
    x, y = random_array((6, 8), "float64"), random_array((8, 5), "float64", 1)
    check_derivatives(matmul, [x, y], reverse=False)
    value, linear = jax.linearize(lambda x: matmul(x, y), x)
    assert_close((value, linear(x)), jax.jvp(lambda x: jnp.tanh(x @ y), (x,), (x,)))
    with pytest.raises(ValueError, match="custom_vjp"):
        jax.grad(lambda x: matmul(x, y).sum())(x)


@each_seed(12)
def test_random_blocks_against_a_loop(seed):
    """Blocks may be revisited, left out, or reach over the edge."""
    rng = np.random.default_rng(seed)
    grid, shape = (tuple(map(int, rng.integers(1, high, 2))) for high in (4, 9))
    sizes = [int(rng.integers(1, n + 2)) for n in shape]
    counts = [pl.cdiv(n, size) for n, size in zip(shape, sizes, strict=True)]
    weights = rng.integers(0, 3, (2, 2, 3)).tolist()

    def index_map(side, i, j):
        pairs = zip(weights[side], counts, strict=True)
        return [(a * i + b * j + c) % count for (a, b, c), count in pairs]

    def kernel(x_ref, _, out_ref):
        out_ref[...] = 3 * out_ref[...] + x_ref[...] * (pl.program_id(0) + 2 * pl.program_id(1))

    x, start = (rng.integers(-9, 9, shape).astype("int32") for _ in range(2))
    source, target = (pl.BlockSpec(sizes, functools.partial(index_map, side)) for side in (0, 1))
    got = pl.pallas_call(
        kernel,
        x,
        grid=grid,
        in_specs=[source, target],
        out_specs=target,
        input_output_aliases={1: 0},
    )(x, start)
    padding = [(0, count * size - n) for count, size, n in zip(counts, sizes, shape, strict=True)]
    x, want = (np.pad(array, padding, constant_values=-(2**31)) for array in (x, start))
    for i, j in itertools.product(*map(range, grid)):
        here, there = (
            tuple(
                slice(k * n, k * n + n) for k, n in zip(index_map(side, i, j), sizes, strict=True)
            )
            for side in (0, 1)
        )
        want[there] = 3 * want[there] + x[here] * np.int32(i + 2 * j)
    np.testing.assert_array_equal(got, want[: shape[0], : shape[1]])


@pytest.mark.parametrize(
    ("spec", "want"),
    [
        (pl.BlockSpec((2,), lambda i: i + 1), [2, 3, 4, 5, 4, 5]),
        (pl.BlockSpec((2,), lambda i: i - 1), [4, 5, 0, 1, 2, 3]),
        (pl.BlockSpec((2,), lambda i: i + 2**30), [4, 5, 4, 5, 4, 5]),
        (pl.BlockSpec((2,)), [0, 1, 0, 1, 0, 1]),
        (pl.BlockSpec((pl.Element(2, (1, 0)),), lambda i: i), [NAN, 0, 0, 1, 1, 2]),
        (pl.BlockSpec((pl.Element(2),), lambda i: i + 3), [3, 4, 4, 5, 5, NAN]),
    ],
)
def test_where_a_block_lies(spec, want):
    got = pl.pallas_call(copy, X, grid=3, in_specs=[spec], out_specs=PAIR)(X)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("dtype", "want"), [("float32", NAN), ("int8", -128), ("uint8", 0), ("bool", False)]
)
def test_what_is_not_written(dtype, want):
    np.testing.assert_array_equal(pl.pallas_call(lambda _: None, like((1,), dtype))(), [want])


def test_empty_grids_and_arrays():
    assert jnp.isnan(pl.pallas_call(copy, X, grid=0)(X)).all()
    assert pl.pallas_call(copy, X[:0], grid=0, in_specs=[PAIR], out_specs=PAIR)(X[:0]).size == 0
    assert jax.vmap(pl.pallas_call(copy, X))(jnp.zeros((0, 6))).shape == (0, 6)


def test_a_written_input_is_a_copy_that_later_points_see():
    def kernel(x_ref, out_ref):
        x_ref[...] += 1
        out_ref[...] = x_ref[...]

    x = jnp.asarray(X)
    assert_close((pl.pallas_call(kernel, x, grid=2)(x), x), (X + 2, X))
    shared = jax.vmap(lambda _: pl.pallas_call(kernel, x, grid=2)(x))(X[:2])
    assert_close(shared, np.stack([X + 2] * 2))


def test_aliases_under_jvp_and_vmap():
    def kernel(scale_ref, x_ref, out_ref):
        out_ref[pl.program_id(0)] = x_ref[pl.program_id(0)] * scale_ref[...]

    call = pl.pallas_call(kernel, X, grid=4, input_output_aliases={1: 0})
    value, slope = jax.vmap(lambda s: jax.jvp(lambda s: call(s, X), (s,), (1.0,)))(X[2:4])
    assert value.tolist() == [[0, 2, 4, 6, 4, 5], [0, 3, 6, 9, 4, 5]]
    assert slope.tolist() == [[0, 1, 2, 3, 0, 0]] * 2


def test_pytrees_closures_and_named_scratch():
    def scaled(x, scale):
        def kernel(pair, out, *, memory):
            memory[...] = pair["a"][...] * scale + jnp.asarray(X)
            out["b"][...] = memory[...]

        return pl.pallas_call(kernel, {"b": x}, scratch_shapes={"memory": like((6,))})({"a": x})

    assert_close(jax.vmap(scaled, (None, 0))(X, X[:2])["b"], np.stack([X, 2 * X]))
    assert_close(jax.jacfwd(scaled, 1)(X, 2.0)["b"], X)


def test_a_traced_grid():
    def kernel(out_ref):
        out_ref[pl.program_id(0)] = pl.num_programs(0)

    def count(n):
        return jnp.maximum(pl.pallas_call(kernel, like((3,), "int32"), grid=n)(), 0)

    assert jax.jit(count)(2).tolist() == [2, 2, 0]
    assert jax.vmap(count)(jnp.array([0, 3])).tolist() == [[0, 0, 0], [3, 3, 3]]


def test_a_jitted_helper_sees_each_grid():
    extent = jax.jit(lambda: pl.num_programs(0))
    for n in (2, 3):
        assert (
            pl.pallas_call(lambda out: out.__setitem__(..., extent()), np.int32(0), grid=n)() == n
        )


def test_index_maps_read_prefetched_arguments():
    spec = pltpu.PrefetchScalarGridSpec(
        1,
        grid=3,
        in_specs=[pl.BlockSpec((2,), lambda i, order: order[i])],
        out_specs=pl.BlockSpec((2,), lambda i, _: i),
    )
    permute = pl.pallas_call(lambda _, x, out: copy(x, out), X, grid_spec=spec)
    got = jax.vmap(permute, (0, None))(jnp.array([[2, 0, 1], [1, 1, 0]]), X)
    assert got.tolist() == [[4, 5, 0, 1, 2, 3], [2, 3, 2, 3, 0, 1]]


def test_a_kernel_sees_the_named_axis_of_vmap():
    def kernel(x_ref, out_ref):
        out_ref[...] = lax.psum(x_ref[...], "rows") + lax.axis_index("rows")

    got = jax.vmap(pl.pallas_call(kernel, X[:3]), axis_name="rows")(X.reshape(2, 3))
    assert got.tolist() == [[3, 5, 7], [4, 6, 8]]


def test_keys():
    def kernel(key_ref, out_ref):
        out_ref[...] = jax.random.uniform(key_ref[...], (2,))

    keys, one = jax.random.split(jax.random.key(0), 3), pl.BlockSpec((None,), lambda i: i)
    got = pl.pallas_call(kernel, X, grid=3, in_specs=[one], out_specs=PAIR)(keys)
    assert_close(got, jax.vmap(lambda key: jax.random.uniform(key, (2,)))(keys).ravel())


def test_loops_and_scoped_refs():
    @pl.with_scoped(pl.ANY((), "float32"))
    def kernel(x_ref, out_ref, total_ref):
        total_ref[...] = 0.0

        @pl.loop(5, -1, step=-2)
        def _(i):
            total_ref[...] += x_ref[i]
            out_ref[i] = total_ref[...]

        @pl.loop(0, 3 + pl.program_id(0), init_carry=0.0)
        def total(i, total):
            return total + x_ref[i]

        out_ref[0] = total

    np.testing.assert_array_equal(pl.pallas_call(kernel, X, grid=2)(X), [6, 9, NAN, 8, NAN, 5])
    assert pl.run_state(lambda refs: copy(*refs))((1, 2)) == (1, 1)


def test_prints_come_in_the_order_of_the_grid(capsys):
    def kernel(_):
        pl.debug_print("at {} {}", pl.program_id(0), pl.program_id(1))

    jax.jit(lambda: pl.pallas_call(kernel, X, grid=(2, 2))().shape)()
    pl.pallas_call(lambda x, _: pl.debug_print("x is", x[1]), X)(X)
    assert capsys.readouterr().out == "at 0 0\nat 0 1\nat 1 0\nat 1 1\nx is 1.0\n"


def test_a_second_call_is_not_traced_again():
    traces = []
    call = pl.pallas_call(lambda x, out: traces.append(copy(x, out)), X)
    call(X)
    with compilations() as compiled:
        assert_close(call(X + 1), X + 1)
    assert (len(traces), compiled) == (1, [])


def test_an_exported_kernel():
    x, y = random_array((6, 8)), random_array((8, 5), seed=1)
    stored = jax.export.export(jax.jit(matmul))(x, y).serialize()
    assert_close(jax.export.deserialize(stored).call(x, y), np.tanh(x @ y))


def test_arithmetic_on_sizes():
    assert (pl.cdiv(7, 2), pl.cdiv(jnp.array(8), 2), pl.align_to(5, 4)) == (4, 4, 8)
    assert list(map(pl.next_power_of_2, [0, 1, 4, 5])) == [1, 1, 4, 8]
    assert pl.strides_from_shape((2, 3, 4)) == (12, 4, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"in_specs": [pl.BlockSpec((2, 2))]}, "block_shape of args"),
        ({"in_specs": [pl.BlockSpec((0,))]}, "has the extent 0"),
        ({"in_specs": [pl.BlockSpec((pl.BoundedSlice(2),))]}, "cannot take BoundedSlice"),
        ({"out_specs": pl.BlockSpec((6,), lambda: (0, 0))}, "returns 2 values"),
        ({"out_specs": pl.BlockSpec((6,), lambda: 0.0)}, "integer scalars"),
        ({"in_specs": [PAIR, PAIR]}, "in_specs needs a BlockSpec"),
        ({"grid": -1}, "extent of the grid"),
        ({"grid": 2, "grid_spec": pl.GridSpec()}, "either grid_spec"),
        ({"input_output_aliases": {1: 0}}, "there are 1 inputs"),
        ({"input_output_aliases": {0: 0}, "out_shape": like((6,), "int32")}, "cannot be aliased"),
        ({"out_shape": 6}, "must have a shape and a dtype"),
        ({"kernel": lambda x, out: x[...]}, "returns nothing"),
        ({"kernel": lambda x, out: pl.program_id(0)}, "has no axis 0"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        pl.pallas_call(**{"kernel": copy, "out_shape": X} | options)(X)


def test_what_only_a_kernel_or_an_index_map_may_do():
    with pytest.raises(ValueError, match="only in the kernel"):
        pl.program_id(0)
    with pytest.raises(ValueError, match="closes over a traced value"):
        jax.jit(lambda i: pl.pallas_call(copy, X[:2], in_specs=[pl.BlockSpec((2,), lambda: i)])(X))(
            1
        )


@pytest.mark.parametrize(
    "path",
    [
        "tpu.emit_pipeline",
        "triton.elementwise_inline_asm",
        "mosaic_gpu.wgmma",
        "ops.tpu.splash_attention.splash_attention_kernel.make_splash_mha",
        "ops.tpu.splash_attention.splash_attention_mask.CausalMask",
    ],
)
def test_what_belongs_to_an_accelerator_raises_on_use(path):
    module, _, name = f"jax.experimental.pallas.{path}".rpartition(".")
    absent = getattr(importlib.import_module(module), name)
    assert absent | None
    assert not hasattr(importlib.import_module(module), "misspelled")
    with pytest.raises(NotImplementedError, match=name):
        absent()
